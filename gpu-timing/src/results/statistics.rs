//! Statistics of samples that are quantised, and correlated within and between rounds.

use super::{Interval, Spread, Times};

/// With fewer, not even the range of the rounds covers the median 95 % of the time.
pub(crate) const MIN_ROUNDS: usize = 6;

/// Neighbouring rounds are pooled into at most this many groups, so that groups grow longer than
/// slow disturbances as sampling goes on.
const MAX_GROUPS: usize = 8;

/// Samples in the order taken, and where each round ends.
#[derive(Debug, Clone, Default)]
pub(crate) struct Samples {
    values: Vec<f64>,
    round_ends: Vec<usize>,
}

impl Samples {
    pub fn push_round(&mut self, values: impl IntoIterator<Item = f64>) {
        self.values.extend(values);
        if self.values.len() > self.round_ends.last().copied().unwrap_or(0) {
            self.round_ends.push(self.values.len());
        }
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn rounds(&self) -> usize {
        self.round_ends.len()
    }

    /// The median, and its 95 % interval if there are enough rounds. There must be a sample.
    ///
    /// This is Woodruff's interval. The share of samples below the median differs from group to
    /// group; its standard error says which quantiles of all the samples bound the median. Samples
    /// of one round need not be independent, because only whole groups are compared.
    pub fn median(&self, tick: f64) -> (f64, Option<Interval>) {
        let sorted = sorted(&self.values);
        let median = quantile(&sorted, 0.5);
        if self.rounds() < MIN_ROUNDS {
            return (median, None);
        }
        let (groups, count) = (self.rounds().min(MAX_GROUPS), sorted.len() as f64);
        let end_of =
            |group: usize| (group * self.rounds() / groups).checked_sub(1).map_or(0, |round| self.round_ends[round]);
        // Samples equal to the median may count on either side, so take the worse of the two.
        let variance_of_share = |is_below: &dyn Fn(f64) -> bool| {
            let below = |values: &[f64]| values.iter().filter(|&&value| is_below(value)).count() as f64;
            let share = below(&self.values) / count;
            let squares: f64 = (0..groups)
                .map(|group| &self.values[end_of(group)..end_of(group + 1)])
                .map(|values| (below(values) - share * values.len() as f64).powi(2))
                .sum();
            squares / count.powi(2) * groups as f64 / (groups - 1) as f64
        };
        let variance = variance_of_share(&|value| value < median).max(variance_of_share(&|value| value <= median));
        let independent = 0.25 / count;
        let reach = distrs::StudentsT::ppf(0.975, (groups - 1) as f64) * variance.max(independent).sqrt();
        let last = count - 1.0;
        let low = sorted[((0.5 - reach).max(0.0) * last).floor() as usize];
        let high = sorted[((0.5 + reach).min(1.0) * last).ceil() as usize];
        (median, Some(Interval { low_s: (low - tick / 2.0).max(0.0), high_s: high + tick / 2.0 }))
    }

    /// The statistics alone. There must be a sample.
    pub fn into_times(self, tick: f64) -> Times {
        let (median_s, interval) = self.median(tick);
        let (sorted, count) = (sorted(&self.values), self.values.len());
        let mean_s = sorted.iter().sum::<f64>() / count as f64;
        let squares: f64 = sorted.iter().map(|value| (value - mean_s).powi(2)).sum();
        let [min_s, q1_s, q3_s, max_s] = [0.0, 0.25, 0.75, 1.0].map(|share| quantile(&sorted, share));
        Times {
            median_s,
            interval,
            mean_s,
            stdev_s: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
            spread: Some(Spread { min_s, q1_s, q3_s, max_s }),
            count,
            calls_per_sample: 1,
            samples_s: self.values,
            ..Times::default()
        }
    }
}

pub(crate) fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// Interpolates between neighbours. `sorted` must not be empty.
pub(crate) fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

/// Smaller steps than this many ticks are the timer's own.
const NOTABLE_TICKS: f64 = 8.0;

/// Whether the middle halves of the first and the last third of the samples lie clearly apart.
pub(crate) fn drifts(values: &[f64], tick: f64) -> bool {
    let third = values.len() / 3;
    if third < 4 {
        return false;
    }
    let (first, last) = (sorted(&values[..third]), sorted(&values[values.len() - third..]));
    let gap = |low: &[f64], high: &[f64]| quantile(high, 0.25) - quantile(low, 0.75);
    gap(&first, &last).max(gap(&last, &first)) > (0.02 * quantile(&first, 0.5)).max(NOTABLE_TICKS * tick)
}

/// Whether a nearly empty stretch parts the samples into two tight groups of at least 15 % each.
pub(crate) fn has_two_modes(values: &[f64], tick: f64) -> bool {
    if values.len() < 20 {
        return false;
    }
    let sorted = sorted(values);
    let (least, stride) = (sorted.len() * 15 / 100, 1 + sorted.len() / 50);
    let gap = |at: usize| sorted[at + stride - 1] - sorted[at - 1];
    let Some(at) = (least..=sorted.len() - least + 1 - stride).max_by(|&a, &b| gap(a).total_cmp(&gap(b))) else {
        return false;
    };
    let width = |group: &[f64]| quantile(group, 0.75) - quantile(group, 0.25);
    let widths = width(&sorted[..at]) + width(&sorted[at + stride - 1..]);
    gap(at) > (2.0 * widths).max(0.05 * quantile(&sorted, 0.5)).max(NOTABLE_TICKS * tick)
}

#[cfg(test)]
mod tests;
