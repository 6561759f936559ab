//! The user's handle to a device.

use std::fmt;
use std::sync::{Arc, Mutex};

use base::{DeviceInfo, Error, Result, bail, error, lock};
use cudarc::driver::{CudaContext, CudaEvent, CudaModule, CudaStream, DriverError};
use litemap::LiteMap;

use super::discover::Device;
use super::nvrtc::names::Kernel;
use super::{ENTRY, persisting, spacer};
use crate::api::{HasKind, Opened, Programs, Target};

/// What cudarc's `launch` returns. It is `None` unless the user asked for events.
pub(super) type Launched = Option<(CudaEvent, CudaEvent)>;

/// A CUDA device, with its primary context and one stream. Clones are cheap and share them.
#[derive(Clone)]
pub struct Cuda(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub device: Device,
    pub info: DeviceInfo,
    stream: Arc<CudaStream>,
    target: Target,
    pub modules: Programs<Module>,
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
                .of_kind(error.error_kind())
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

/// Libraries on the runtime API use whichever device is current.
fn open_as_current(ordinal: usize) -> Result<Cuda> {
    let cuda = Cuda::open(ordinal)?;
    cuda.context().bind_to_thread().map_err(adopt).map(|()| cuda)
}

crate::api::backend!(Cuda, opened by open_as_current);

impl Opened for Cuda {
    fn target(&self) -> Target {
        self.0.target.clone()
    }

    #[cfg(feature = "sampling")]
    fn prepare_timer(&self) -> Result<()> {
        self.0.target.queue().sampler()?.calibrate()
    }

    fn save_settings(&self) -> Option<Box<dyn std::any::Any>> {
        Some(Box::new(persisting::Saved::new(self.stream().into())))
    }

    fn shift_buffers(&self, repeat: usize) -> Option<Box<dyn std::any::Any>> {
        Some(Box::new(spacer::for_repeat(&self.stream().into(), repeat, self.info().memory_bytes?)?))
    }

    fn settle(&self) -> Result<()> {
        self.context().synchronize().map_err(adopt)
    }
}

impl<W> crate::api::Output<Cuda> for W {
    fn has_costly_drop() -> bool {
        let is_launch = typeid::of::<W>() == typeid::of::<Launched>();
        std::mem::needs_drop::<W>() && !is_launch
    }
}

fn adopt(error: DriverError) -> Error {
    Error::new(error.to_string()).of_kind(error.error_kind()).caused_by(error)
}

/// A loaded program.
pub(super) struct Module {
    pub loaded: Arc<CudaModule>,
    pub kernels: Vec<Kernel>,
    /// The symbol of the kernel that it was compiled for, if it was for one.
    pub asked_for: Option<String>,
}
