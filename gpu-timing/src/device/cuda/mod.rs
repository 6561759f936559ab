//! The CUDA backend.

#[cfg(feature = "__python")]
pub mod borrowed;
mod compile;
#[cfg(any(feature = "harness", feature = "regions"))]
mod cupti;
mod discover;
mod driver;
#[cfg(any(feature = "harness", feature = "regions"))]
mod empty_kernel;
#[cfg(feature = "harness")]
mod flush;
#[cfg(any(feature = "harness", feature = "regions"))]
mod gate;
#[cfg(any(feature = "harness", feature = "regions"))]
mod graph;
#[cfg(feature = "harness")]
mod inspect;
mod library;
mod link;
mod nvml;
mod nvrtc;
#[cfg(any(feature = "harness", feature = "regions"))]
pub(super) mod nvtx;
#[cfg(feature = "harness")]
mod occupancy;
#[cfg(feature = "harness")]
mod persisting;
#[cfg(feature = "harness")]
mod sampler;
#[cfg(feature = "harness")]
mod shelf;
#[cfg(feature = "harness")]
mod spacer;
#[cfg(feature = "harness")]
mod strays;
mod stream;
#[cfg(feature = "regions")]
mod timebase;
#[cfg(feature = "harness")]
mod timer;
mod toolkit;
#[cfg(any(feature = "harness", feature = "regions"))]
mod tools;
#[cfg(any(feature = "harness", feature = "regions"))]
mod watchdog;

use std::fmt;
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaEvent, CudaStream};
use litemap::LiteMap;

#[cfg(feature = "regions")]
pub(super) use self::cupti::launches::CUPTI_TRACER;
#[cfg(feature = "harness")]
pub(super) use self::cupti::metrics::list as list_metrics;
use self::discover::Device;
#[cfg(feature = "opencl")]
pub(super) use self::discover::info_by_uuid;
#[cfg(feature = "harness")]
pub(super) use self::driver::has_primary_context;
use super::compile::Programs;
use super::{Backend, DeviceInfo, Discovery, Sealed, Target};
use crate::error::{Error, Result, bail, error, lock};

/// A CUDA device, with its primary context and one stream. Clones are cheap and share them.
#[derive(Clone)]
pub struct Cuda(Arc<Shared>);

struct Shared {
    device: Device,
    info: DeviceInfo,
    stream: Arc<CudaStream>,
    target: Target,
    modules: Programs<compile::Module>,
}

impl Cuda {
    /// Opens the device at `ordinal`. Every call for one ordinal gives the same context and stream.
    ///
    /// # Errors
    /// If there is no driver or no such device. It does not panic, as cudarc would.
    pub fn open(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<LiteMap<usize, Cuda>> = Mutex::new(LiteMap::new());
        let mut open = lock(&OPEN);
        if let Some(cuda) = open.get(&ordinal) {
            return Ok(cuda.clone());
        }
        let devices = Device::all()?;
        let Some(&device) = devices.get(ordinal) else {
            bail!(NoDevice, "there is no CUDA device {ordinal}: the driver sees {}", devices.len());
        };
        let info = device.info()?;
        let stream = CudaContext::new(ordinal).and_then(|context| context.new_stream()).map_err(|error| {
            error!("{} could not be opened: {error}; see whether `nvidia-smi` shows it full or in use", info.name)
                .of_kind(super::status::kind_of(&error))
                .caused_by(error)
        })?;
        let target = Target::from(&stream);
        let cuda = Self(Arc::new(Shared { device, info, stream, target, modules: Programs::new() }));
        open.insert(ordinal, cuda.clone());
        Ok(cuda)
    }

    /// CUDA's own number for the device.
    #[must_use]
    pub fn ordinal(&self) -> usize {
        self.0.info.index
    }

    /// Facts about the device.
    #[must_use]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The device's primary context.
    #[must_use]
    pub fn context(&self) -> &Arc<CudaContext> {
        self.0.stream.context()
    }

    /// The stream on which a benchmark's work is timed.
    #[must_use]
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cuda({}, {:?})", self.ordinal(), self.0.info.name)
    }
}

impl From<&Cuda> for Target {
    fn from(cuda: &Cuda) -> Self {
        cuda.target()
    }
}

impl Backend for Cuda {
    fn info(&self) -> &DeviceInfo {
        Self::info(self)
    }
}

impl Sealed for Cuda {
    const NAME: &'static str = "cuda";

    fn discover() -> Discovery {
        discover::discover()
    }

    fn open_at(index: usize) -> Result<Self> {
        let cuda = Self::open(index)?;
        // Libraries on the runtime API use whichever device is current.
        cuda.context().bind_to_thread().map_err(Error::adopt)?;
        Ok(cuda)
    }

    fn target(&self) -> Target {
        self.0.target.clone()
    }

    #[cfg(feature = "harness")]
    fn prepare_timer(&self) -> Result<()> {
        self.0.target.queue().sampler()?.calibrate()
    }

    #[cfg(feature = "harness")]
    fn save_settings(&self) -> Option<Box<dyn std::any::Any>> {
        Some(Box::new(persisting::Saved::new(self.stream().into())))
    }

    #[cfg(feature = "harness")]
    fn shift_buffers(&self, repeat: usize) -> Option<Box<dyn std::any::Any>> {
        Some(Box::new(spacer::for_repeat(&self.stream().into(), repeat, self.info().memory_bytes?)?))
    }

    fn settle(&self) -> Result<()> {
        self.context().synchronize().map_err(Error::adopt)
    }
}

impl<W> super::command::Sealed<Cuda> for W {
    fn has_costly_drop() -> bool {
        // cudarc's `launch` returns this, and it is `None` unless the user asked for events.
        let is_launch = std::any::type_name::<W>() == std::any::type_name::<Option<(CudaEvent, CudaEvent)>>();
        std::mem::needs_drop::<W>() && !is_launch
    }
}
