//! The measurement method, written once against [`Sampler`](crate::device::sampler::Sampler).

mod activities;
mod bench;
mod calibration;
mod method;
mod round;
mod series;
pub(crate) mod stopping;
mod throttle;
mod warm_up;
mod work;

pub use bench::Bench;
pub(crate) use bench::{Finished, Mode};
pub(crate) use round::ROUNDS_TAKEN;

#[cfg(test)]
mod tests;
