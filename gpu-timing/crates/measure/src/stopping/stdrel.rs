//! nvbench's `stdrel`: stops when the noise is low, or has stopped changing.

use std::collections::VecDeque;

use super::{Parameter, Parameters, StoppingCriterion};

const FIRST_ESTIMATE_AT: usize = 5;
const ESTIMATES_KEPT: usize = 512;
const ESTIMATES_TO_JUDGE: usize = 64;

#[derive(Default)]
pub(super) struct StdRel {
    min_time_s: f64,
    max_noise: f64,
    count: usize,
    mean: f64,
    /// The sum of squared distances from the mean, kept by Welford's method.
    squares: f64,
    /// Samples are always positive, so these are always finite.
    noises: VecDeque<f64>,
}

impl StoppingCriterion for StdRel {
    const NAME: &str = "stdrel";
    const PARAMETERS: &[Parameter] = &[
        Parameter::new("min-time", 0.5, "Take samples that add up to more than this many seconds"),
        Parameter::new(
            "max-noise",
            0.5,
            "Then stop when the standard deviation is below this many percent of the mean, or is steady",
        ),
    ];

    fn new(parameters: &Parameters) -> Self {
        Self { min_time_s: parameters["min-time"], max_noise: parameters["max-noise"] / 100.0, ..Self::default() }
    }

    fn add_sample(&mut self, seconds: f64) {
        self.count += 1;
        let step = seconds - self.mean;
        self.mean += step / self.count as f64;
        self.squares += step * (seconds - self.mean);
        if self.count >= FIRST_ESTIMATE_AT {
            if self.noises.len() == ESTIMATES_KEPT {
                self.noises.pop_front();
            }
            self.noises.push_back((self.squares / (self.count - 1) as f64).sqrt() / self.mean);
        }
    }

    fn is_finished(&mut self) -> bool {
        let Some(&noise) = self.noises.back().filter(|_| self.mean * self.count as f64 > self.min_time_s) else {
            return false;
        };
        noise < self.max_noise
            || (self.noises.len() > ESTIMATES_TO_JUDGE && self.count.is_multiple_of(16) && self.noise_is_steady())
    }
}

impl StdRel {
    fn noise_is_steady(&self) -> bool {
        let count = self.noises.len() as f64;
        let mean = self.noises.iter().sum::<f64>() / count;
        let variance = self.noises.iter().map(|noise| (noise - mean).powi(2)).sum::<f64>() / count;
        variance.sqrt() < 0.05 * mean
    }
}
