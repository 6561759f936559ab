//! Stops when the mean is known well enough, for work whose cost lies in a few calls.

use results::{MIN_ROUNDS, Samples, Unevenness};

use super::precision::Limits;

pub(super) struct Mean {
    limits: Limits,
    /// What the samples are taken to find. Until they show it, a steady mean may only say that no costly call has come.
    sought: Option<Unevenness>,
    next_look: usize,
}

impl Mean {
    pub fn new(limits: Limits, sought: Option<Unevenness>) -> Self {
        Self { limits, sought, next_look: MIN_ROUNDS }
    }

    pub fn verdict(&mut self, samples: &Samples, elapsed_s: f64, resolution_s: f64) -> Option<bool> {
        if samples.rounds() < self.next_look {
            return None;
        }
        self.next_look = samples.rounds() + samples.rounds().div_ceil(8);
        let (values, (mean_s, interval)) = (samples.values(), samples.mean(0.0));
        let is_found = self.sought.is_none_or(|sought| sought.recurs_in(values));
        let has_begun = !is_found && self.sought.is_some_and(|sought| sought.shows_in(values));
        let (times, counts) = (if has_begun { 4.0 } else { 1.0 }, if is_found { 1 } else { 16 });
        let at_limit = elapsed_s >= times * self.limits.max_time_s
            || values.len() >= self.limits.max_samples.saturating_mul(counts);
        let is_precise = is_found && self.limits.is_precise(mean_s, interval?, resolution_s);
        (is_precise || at_limit).then_some(is_precise)
    }
}
