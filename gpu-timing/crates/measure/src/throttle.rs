//! Sets aside rounds that were taken at a lowered clock.

use std::time::Duration;

use device::api::{Round, Sampler};
use results::Settings;

use crate::effort::Effort;

pub(super) struct Throttle {
    floor_hz: f64,
    rest: Duration,
    lasting_rounds: usize,
    /// The slow rounds since the last good one.
    streak: Vec<Round>,
    pub dropped_samples: usize,
    pub is_lasting: bool,
}

impl Throttle {
    pub fn new(settings: &Settings, rated_clock_hz: Option<u64>, effort: &Effort) -> Self {
        Self {
            floor_hz: rated_clock_hz.unwrap_or(0) as f64 * settings.throttle_threshold / 100.0,
            rest: Duration::from_secs_f64(settings.throttle_recovery_delay),
            lasting_rounds: effort.throttled_rounds,
            streak: Vec::new(),
            dropped_samples: 0,
            is_lasting: false,
        }
    }

    /// Returns the rounds to keep. With `out_of_time`, slow rounds are all that there will ever be.
    pub fn filter(&mut self, round: Round, sampler: &mut dyn Sampler, out_of_time: bool) -> Vec<Round> {
        if self.is_lasting || round.clock_hz.is_none_or(|clock| clock >= self.floor_hz) {
            self.drop_streak();
            return vec![round];
        }
        self.streak.push(round);
        if self.streak.len() >= self.lasting_rounds || out_of_time {
            self.is_lasting = true;
            return std::mem::take(&mut self.streak);
        }
        sampler.pause(self.rest * self.streak.len() as u32);
        Vec::new()
    }

    pub fn drop_streak(&mut self) {
        self.dropped_samples += self.streak.drain(..).map(|round| round.times_s.len()).sum::<usize>();
    }

    /// Forgets rounds of a shape that is no longer in use.
    pub fn restart(&mut self) {
        self.streak.clear();
    }
}
