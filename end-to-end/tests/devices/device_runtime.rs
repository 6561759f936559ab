//! `-rdc=true` links CUDA's device runtime.

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Outcome, gpu_test};

const PARENT_AND_CHILD: &str = r#"
__global__ void child(unsigned *out, unsigned parent) { out[parent * 2 + threadIdx.x] = parent * 10 + threadIdx.x; }
extern "C" __global__ void parent(unsigned *out) { child<<<1, 2>>>(out, threadIdx.x); }
"#;

#[gpu_test(requires = [DeviceEnqueue], axes = (options = ["-rdc=true", "--device-c -arch=compute_75"]))]
fn a_kernel_launches_kernels(gpu: &Cuda, options: &str) -> Outcome {
    let kernel = gpu.compile_with(PARENT_AND_CHILD, options)?.load_function("parent")?;
    let mut out = gpu.stream().clone_htod(&[u32::MAX; 6])?;
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (3, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: the argument is the kernel's, with two words for each parent.
    unsafe { gpu.stream().launch_builder(&kernel).arg(&mut out).launch(shape) }?;
    assert_eq!(gpu.stream().clone_dtoh(&out)?, [0, 1, 10, 11, 20, 21]);
    Ok(())
}

#[gpu_test]
fn a_failed_link_names_the_missing_symbol(gpu: &Cuda) {
    let source = r#"extern __device__ void nowhere(); extern "C" __global__ void call() { nowhere(); }"#;
    let message = gpu.compile_with(source, "-rdc=true").unwrap_err().to_string();
    assert!(message.contains("did not link") && message.contains("nowhere"), "{message}");
}
