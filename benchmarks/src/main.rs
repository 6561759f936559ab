//! What a device can do, as benchmarks that use only gpu-timing's public API.

mod check;
mod copy;
mod spin;
mod variety;

gpu_timing::main!();
