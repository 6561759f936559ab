//! The measurement method, written once against [`Sampler`](crate::device::sampler::Sampler).

mod activities;
mod any_backend;
mod bench;
#[cfg(feature = "regions")]
mod breakdown;
mod calibration;
mod call;
mod contention;
mod evidence;
mod explain;
mod laps;
mod measurer;
mod method;
mod optimised;
mod pacer;
pub(crate) mod race;
mod round;
mod route;
mod series;
pub(crate) mod stopping;
mod throttle;
mod warm_up;
pub(crate) mod work;

pub use bench::Bench;
pub(crate) use bench::{Finished, Mode};
pub use call::{measure, measure_with};
pub use measurer::Measurer;
pub use optimised::is_optimised;
pub use race::Race;

#[cfg(test)]
mod tests;
