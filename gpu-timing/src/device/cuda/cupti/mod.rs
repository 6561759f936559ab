//! CUPTI's activity records, which are what NVIDIA's profilers show.
//!
//! CUPTI allows a process one subscriber and one pair of buffer callbacks. The [`session`] holds them, and shares them
//! among its clients: benchmarks' samples and regions' launches.

mod api;
mod buffers;
#[cfg(feature = "regions")]
pub(super) mod launches;
mod records;
#[cfg(feature = "harness")]
pub(super) mod samples;
mod session;
mod version;
