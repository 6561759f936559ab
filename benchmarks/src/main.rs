//! What a device can do, as benchmarks that use only gpu-timing's public API.

mod chase;
mod check;
mod copy;
mod device_enqueue;
mod fma;
mod gpu;
mod launch;
mod matmul;
mod real;
mod reduce;
mod spin;
mod stream;
mod svm;
mod transfer;
mod variety;

gpu_timing::main!();
