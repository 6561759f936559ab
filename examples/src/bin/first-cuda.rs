//! A first benchmark on CUDA.

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

const SOURCE: &str = r#"extern "C" __global__ void twice(const float *x, float *y, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}"#;

#[gpu_benchmark(axes = (n = pow2([24, 26])))]
fn twice(bench: &mut Bench<Cuda>, n: usize) -> Outcome {
    let gpu = bench.device();
    let (stream, kernel) = (gpu.stream(), gpu.compile(SOURCE)?.load_function("twice")?);
    let (x, mut y) = (stream.clone_htod(&vec![1f32; n])?, stream.alloc_zeros::<f32>(n)?);
    let shape = LaunchConfig::for_num_elems(n as u32);
    bench.reads::<f32>(n).writes::<f32>(n);
    // SAFETY: the arguments are the kernel's, and both buffers hold `n` elements.
    bench.run(|| Ok(unsafe { stream.launch_builder(&kernel).arg(&x).arg(&mut y).arg(&n).launch(shape) }?))
}

gpu_timing::main!();
