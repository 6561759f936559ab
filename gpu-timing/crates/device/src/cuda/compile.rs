//! Compiles users' kernels for a device, and loads them.

use std::sync::Arc;

use base::{Result, error};
use cudarc::driver::{CudaFunction, CudaModule};
use cudarc::nvrtc::Ptx;

use super::handle::{Cuda, Module};
use super::link;
use super::nvrtc::{self, Compiler};
use crate::api::CompilerOptions;

impl Cuda {
    /// Compiles CUDA C++ for this device with NVRTC, and loads it. A given source is compiled once.
    /// The compiler's warnings are printed on stderr.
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
    /// As for [`Cuda::compile`]. With `-rdc=true`, also if the link fails, or with
    /// `ErrorKind::MissingLibrary` if that library is not there.
    pub fn compile_with(&self, source: &str, options: impl CompilerOptions) -> Result<Arc<CudaModule>> {
        Ok(self.module(source, &options, None)?.loaded.clone())
    }

    /// Compiles as [`Cuda::compile`] does, and gives one kernel by its C++ name: `"twice"`, `"my::twice"` or
    /// `"tile<float, 4>"`. It needs no `extern "C"`.
    ///
    /// A template is compiled for each list of arguments, into a module with `__device__` variables of its own. Other
    /// kernels share the module that `compile` gives.
    ///
    /// # Errors
    /// As for [`Cuda::compile`], or with the names of the source's kernels if none has this one.
    pub fn compile_kernel(&self, source: &str, name: &str) -> Result<CudaFunction> {
        self.compile_kernel_with(source, name, "")
    }

    /// Like [`Cuda::compile_kernel`], with NVRTC's options.
    ///
    /// # Errors
    /// As for [`Cuda::compile_kernel`] and [`Cuda::compile_with`].
    pub fn compile_kernel_with(&self, source: &str, name: &str, options: impl CompilerOptions) -> Result<CudaFunction> {
        let load = |module: &Module, symbol: &str| {
            module.loaded.load_function(symbol).map_err(|error| error!("`{name}` did not load as a kernel: {error}"))
        };
        if !name.contains('<') {
            let whole = self.module(source, &options, None)?;
            let named: Vec<_> =
                whole.kernels.iter().filter(|kernel| kernel.name == name || kernel.symbol == name).collect();
            if let [only] = named[..] {
                return load(&whole, &only.symbol);
            }
        }
        let cause = match self.module(source, &options, Some(name)) {
            Ok(module) => match load(&module, module.asked_for.as_deref().unwrap_or(name)) {
                Ok(function) => return Ok(function),
                Err(cause) => cause,
            },
            Err(cause) => cause,
        };
        // If the source fails by itself, the name is not to blame.
        let choices = nvrtc::choices(&self.module(source, &options, None)?.kernels, source);
        Err(error!(Compile, "the source gave no kernel `{name}`: {choices}. With that name, {cause}"))
    }

    fn module(&self, source: &str, options: &impl CompilerOptions, kernel: Option<&str>) -> Result<Arc<Module>> {
        self.0.modules.get_or_compile(source, options, kernel, |options| {
            let architecture = self.0.device.architecture()?;
            let compiler = Compiler::get(nvrtc::architecture_in(options).flatten().unwrap_or(architecture))?;
            let compiled = compiler.compile(source, options, architecture, kernel)?;
            compiled.print_log(source);
            let mut image = compiled.image;
            if link::is_asked_for(options) {
                self.context().bind_to_thread().map_err(|error| error!("{error}"))?;
                image = link::with_device_runtime(&image, compiler.headers.as_ref())?;
            }
            let loaded = self.context().load_module(Ptx::from_binary(image));
            let loaded = loaded
                .map_err(|error| error!("the kernel compiled, but {} did not load it: {error}", self.0.info.name))?;
            Ok(Arc::new(Module { loaded, kernels: compiled.kernels, asked_for: compiled.asked_for }))
        })
    }
}
