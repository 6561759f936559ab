//! The backends. Nothing outside this module calls a driver.
//!
//! A backend is a folder with a [`Backend`] handle for users, a [`Queue`] that puts timestamps on a
//! stream, and a sampler that the measurement drives.

// The public traits are sealed by private supertraits. Users could call a `pub` one's items through a bound.
#![allow(private_bounds)]

#[cfg(any(feature = "harness", feature = "regions"))]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) mod abilities;
#[cfg(any(feature = "__wgpu", feature = "regions"))]
pub(crate) mod callbacks;
pub(crate) mod command;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "__wgpu"))]
mod compile;
#[cfg(feature = "harness")]
pub(crate) mod counters;
#[cfg(feature = "cuda")]
mod cuda;
mod host;
mod info;
#[cfg(any(feature = "harness", feature = "regions"))]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) mod inspection;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(feature = "harness")]
pub(crate) mod process;
#[cfg(any(feature = "harness", feature = "regions"))]
pub(crate) mod ranges;
#[cfg(any(feature = "harness", feature = "regions"))]
pub(crate) mod sampler;
#[cfg(all(test, feature = "harness"))]
pub(crate) mod simulated;
pub(crate) mod status;
mod target;
#[cfg(any(feature = "cuda", feature = "opencl", feature = "__wgpu", feature = "harness"))]
mod tick;
#[cfg(feature = "regions")]
pub(crate) mod timebase;
#[cfg(any(feature = "harness", feature = "regions"))]
pub(crate) mod timer_model;
#[cfg(feature = "regions")]
pub(crate) mod tracer;
#[cfg(feature = "__wgpu")]
pub(crate) mod wgpu;

#[cfg(feature = "harness")]
pub use command::WorkOutput;
#[cfg(feature = "opencl")]
pub use command::{Command, Trackable};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub use compile::CompilerOptions;
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
#[cfg(feature = "__python")]
pub use cuda::borrowed;
pub use host::Host;
pub use info::{Capability, DeviceInfo, DeviceKind};
#[cfg(feature = "opencl")]
pub use opencl::OpenCl;
pub use target::Target;
pub(crate) use target::{Mark, Queue, QueueId};

use crate::error::Result;

/// A kind of device that work can be timed on: [`Cuda`], [`OpenCl`], [`Host`] or a `Wgpu`. It is sealed.
pub trait Backend: Sealed + Clone + Send + Sync + 'static {
    /// Facts about the device, for code that is generic over the backend.
    fn info(&self) -> &DeviceInfo;
}

/// The crate's side of [`Backend`].
pub(crate) trait Sealed: Sized {
    /// The name in flags and files.
    const NAME: &'static str;
    fn discover() -> Discovery;
    /// Opens the device at `index` in [`Sealed::discover`]'s list, once for the process.
    fn open_at(index: usize) -> Result<Self>;
    fn target(&self) -> Target;
    /// Forgets which programs earlier states asked for.
    #[cfg(feature = "harness")]
    fn begin_state(&self) {}
    /// Takes the readings that are only true before a benchmark has set itself up.
    #[cfg(feature = "harness")]
    fn prepare_timer(&self) -> Result<()> {
        Ok(())
    }
    /// Notes the settings that a benchmark could leave changed for the next. Dropping the value puts them back.
    #[cfg(feature = "harness")]
    fn save_settings(&self) -> Option<Box<dyn std::any::Any>> {
        None
    }
    /// Makes the buffers of this repeat of a state lie elsewhere than those of the others, while the value is held.
    #[cfg(feature = "harness")]
    fn shift_buffers(&self, _repeat: usize) -> Option<Box<dyn std::any::Any>> {
        None
    }
    /// Refuses a reset that returns a value of this type, if that holds commands which would never run.
    #[cfg(feature = "harness")]
    fn check_reset_output(_type_name: &str) -> Result<()> {
        Ok(())
    }
    /// Waits for all of the device's work, and takes any error that it left behind.
    fn settle(&self) -> Result<()>;
}

/// The devices that a backend found, and why it found no more.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Discovery {
    pub devices: Vec<DeviceInfo>,
    pub problems: Vec<String>,
}

#[cfg(any(feature = "cuda", feature = "opencl", feature = "__wgpu", feature = "harness"))]
impl Discovery {
    pub fn none(problem: impl ToString) -> Self {
        Self { devices: Vec::new(), problems: vec![problem.to_string()] }
    }
}

/// The backends' names, in the order of device ids. A new one comes last, so that no id changes.
#[cfg(feature = "harness")]
pub(crate) const BACKENDS: [&str; 4] = ["cuda", "opencl", "host", "wgpu"];

/// Whether this process has opened the device already. Asking loads no driver.
#[cfg(feature = "harness")]
#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
pub(crate) fn is_open_here(backend: &str, index: usize) -> bool {
    cfg_select! {
        feature = "cuda" => backend == Cuda::NAME && cuda::has_primary_context(index),
        _ => false,
    }
}

#[cfg(feature = "harness")]
pub(crate) fn discover(backend: &str) -> Discovery {
    match backend {
        #[cfg(feature = "cuda")]
        Cuda::NAME => Cuda::discover(),
        #[cfg(feature = "opencl")]
        OpenCl::NAME => OpenCl::discover(),
        Host::NAME => Host::discover(),
        "wgpu" => cfg_select! {
            feature = "__wgpu" => wgpu::Newest::discover(),
            _ => Discovery::none("gpu-timing was built without its `wgpu-31` feature"),
        },
        _ => Discovery::none(format!("gpu-timing was built without its `{backend}` feature")),
    }
}
