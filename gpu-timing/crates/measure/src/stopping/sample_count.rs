//! nvbench's `sample-count`: stops at a fixed number of samples.

use super::{Parameter, Parameters, StoppingCriterion};

pub(super) struct SampleCount {
    left: f64,
}

impl StoppingCriterion for SampleCount {
    const NAME: &str = "sample-count";
    const PARAMETERS: &[Parameter] = &[Parameter::new("target-samples", 100.0, "Stop at this many samples")];

    fn new(parameters: &Parameters) -> Self {
        Self { left: parameters["target-samples"] }
    }

    fn add_sample(&mut self, _: f64) {
        self.left -= 1.0;
    }

    fn is_finished(&mut self) -> bool {
        self.left <= 0.0
    }
}
