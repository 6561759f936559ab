//! CUPTI's activity records and counters, which are what NVIDIA's profilers show.
//!
//! CUPTI allows a process one subscriber and one pair of buffer callbacks. The [`session`] holds them, and shares them
//! among its clients: benchmarks' samples, regions' launches, and the facts and counters of kernels.

mod allocations;
mod answers;
mod api;
mod buffers;
mod callers;
mod calls;
pub(super) mod counters;
pub(super) mod kernels;
pub(super) mod launches;
pub(super) mod metrics;
pub(super) mod modules;
pub(super) mod neighbour;
mod parameters;
pub(super) mod periodic;
pub(super) mod program_counter;
mod records;
pub(super) mod samples;
pub(super) mod selection;
mod session;
mod shutter;
mod version;
