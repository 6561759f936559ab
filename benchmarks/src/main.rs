//! What a device can do, as benchmarks that use only gpu-timing's public API.

mod chase;
mod check;
mod copy;
mod device_enqueue;
mod fma;
mod gpu;
mod launch;
mod matmul;
#[cfg(feature = "wgpu-31")]
mod on_wgpu;
mod real;
mod reduce;
mod spin;
mod stream;
mod svm;
mod transfer;
mod variety;

mod harness {
    gpu_timing::main!();

    pub fn run() -> std::process::ExitCode {
        main()
    }
}

fn main() -> std::process::ExitCode {
    let status = harness::run();
    let is_plain = std::env::args_os().len() == 1 && cfg!(not(feature = "wgpu-31"));
    if is_plain && gpu_timing::devices().iter().all(|device| device.kind != gpu_timing::DeviceKind::Gpu) {
        eprintln!(
            "CUDA and OpenCL found no GPU. For Apple's, AMD's and Intel's, try `cargo run -p benchmarks --features wgpu`."
        );
    }
    status
}
