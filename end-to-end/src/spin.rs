//! A CUDA kernel that runs for a given time by the device's own clock, so that its true length is known.

use gpu_timing::cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Outcome};

/// One block of one thread.
pub const ONE_THREAD: LaunchConfig = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// The yardstick's source, which has the kernel `spin`.
pub const SOURCE: &str = include_str!("../../benchmarks/src/kernels/yardstick.cu");

/// The compiled kernel.
#[derive(Debug)]
pub struct Spin(CudaFunction);

impl Spin {
    /// Compiles it.
    pub fn new(gpu: &Cuda) -> Outcome<Self> {
        Ok(Self(gpu.compile(SOURCE)?.load_function("spin")?))
    }

    /// Queues a spin of `ns` nanoseconds.
    pub fn launch(&self, stream: &CudaStream, ns: u64) -> Outcome {
        // SAFETY: that is the kernel's one argument.
        unsafe { stream.launch_builder(&self.0).arg(&ns).launch(ONE_THREAD) }?;
        Ok(())
    }
}
