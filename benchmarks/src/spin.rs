//! A kernel whose true duration is known, against which a timer can be checked.

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

#[gpu_benchmark(axes = (ns = [1_000, 10_000, 100_000, 1_000_000]))]
fn spin(bench: &mut Bench<Cuda>, ns: u64) -> Outcome {
    let gpu = bench.device();
    let kernel = gpu.compile(include_str!("kernels/yardstick.cu"))?.load_function("spin")?;
    let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the argument is the kernel's.
    bench.run(|| Ok(unsafe { gpu.stream().launch_builder(&kernel).arg(&ns).launch(one_thread) }?))
}
