//! Compiles users' kernels for a device, and loads them.

use std::sync::Arc;

use cudarc::driver::CudaModule;
use cudarc::nvrtc::Ptx;

use super::{Cuda, link, nvrtc};
use crate::device::CompilerOptions;
use crate::error::{Result, error};

impl Cuda {
    /// Compiles CUDA C++ for this device with NVRTC, and loads it. A given source is compiled once.
    ///
    /// # Errors
    /// If NVRTC is missing, or with the compiler's log if the source does not compile.
    pub fn compile(&self, source: &str) -> Result<Arc<CudaModule>> {
        self.compile_with(source, "")
    }

    /// Like [`Cuda::compile`], with NVRTC's options, such as `"-DTILE=16 --use_fast_math"`.
    ///
    /// With `-rdc=true` the toolkit's device runtime library is linked in, so that kernels can launch kernels.
    ///
    /// # Errors
    /// As for [`Cuda::compile`]. With `-rdc=true`, also if the link fails, or with a message that starts
    /// "the device runtime library was not found".
    pub fn compile_with(&self, source: &str, options: impl CompilerOptions) -> Result<Arc<CudaModule>> {
        self.0.modules.get_or_compile(source, &options, |options| {
            let mut image = nvrtc::compile(source, options, self.0.device.architecture()?)?;
            if link::is_asked_for(options) {
                self.context().bind_to_thread().map_err(|error| error!("{error}"))?;
                image = link::with_device_runtime(&image)?;
            }
            let loaded = self.context().load_module(Ptx::from_binary(image));
            loaded.map_err(|error| error!("the kernel compiled, but {} did not load it: {error}", self.0.info.name))
        })
    }
}
