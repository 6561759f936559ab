//! nvbench's `entropy`: stops when new samples no longer add information.

use std::collections::{HashMap, VecDeque};

use super::{Parameter, Parameters, StoppingCriterion};

const WINDOW: usize = 299;

#[derive(Default)]
pub(super) struct Entropy {
    max_angle_degrees: f64,
    min_r2: f64,
    count: usize,
    /// How often each exact value came, by its bits.
    frequencies: HashMap<u64, usize>,
    /// The sum of `f * log2(f)` over the frequencies, from which the entropy follows.
    weighted_logs: f64,
    entropies: VecDeque<f64>,
}

impl StoppingCriterion for Entropy {
    const NAME: &str = "entropy";
    const PARAMETERS: &[Parameter] = &[
        Parameter::new(
            "max-angle",
            0.048,
            "Stop when a line through the samples' recent entropy rises by at most this many degrees",
        ),
        Parameter::new("min-r2", 0.36, "and fits with at least this R²"),
    ];

    fn new(parameters: &Parameters) -> Self {
        Self { max_angle_degrees: parameters["max-angle"], min_r2: parameters["min-r2"], ..Self::default() }
    }

    fn add_sample(&mut self, seconds: f64) {
        let weighted_log = |frequency: usize| frequency as f64 * (frequency.max(1) as f64).log2();
        let frequency = self.frequencies.entry(seconds.to_bits()).or_default();
        *frequency += 1;
        self.weighted_logs += weighted_log(*frequency) - weighted_log(*frequency - 1);
        self.count += 1;
        if self.entropies.len() == WINDOW {
            self.entropies.pop_front();
        }
        self.entropies.push_back((weighted_log(self.count) - self.weighted_logs) / self.count as f64);
    }

    fn is_finished(&mut self) -> bool {
        if self.count < 2 || !self.count.is_multiple_of(2) {
            return false;
        }
        let length = self.entropies.len() as f64;
        let (mean_x, mean_y) = ((length - 1.0) / 2.0, self.entropies.iter().sum::<f64>() / length);
        let (mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0);
        for (index, entropy) in self.entropies.iter().enumerate() {
            let (x, y) = (index as f64 - mean_x, entropy - mean_y);
            (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
        }
        let is_flat = yy < 1e-20;
        (xy / xx).atan().to_degrees() <= self.max_angle_degrees && (is_flat || xy * xy / (xx * yy) >= self.min_r2)
    }
}
