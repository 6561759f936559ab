//! CUPTI's activity records and counters, which are what NVIDIA's profilers show.
//!
//! CUPTI allows a process one subscriber and one pair of buffer callbacks. The [`session`] holds them, and shares them
//! among its clients: benchmarks' samples, regions' launches, and the facts and counters of kernels.

mod api;
mod buffers;
#[cfg(feature = "harness")]
pub(super) mod counters;
#[cfg(feature = "harness")]
pub(super) mod kernels;
#[cfg(feature = "regions")]
pub(super) mod launches;
#[cfg(feature = "harness")]
pub(super) mod metrics;
pub(super) mod neighbour;
mod parameters;
mod records;
#[cfg(feature = "harness")]
pub(super) mod samples;
mod session;
mod version;
