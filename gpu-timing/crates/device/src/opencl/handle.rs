//! The user's handle to a device, and what work on it may return.

use std::fmt;
use std::sync::{Arc, Mutex};

use base::{DeviceInfo, Result, bail, lock};
use litemap::LiteMap;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::event::Event;
use opencl3::program::Program;

use super::calls::{build, failed, profiling_queue};
use super::command::Command;
use super::{ENTRY, discover, kernels, shelf};
use crate::api::{CompilerOptions, Opened, Output, Programs, Returned, Target};

/// An OpenCL device, with a context and one in-order queue that has profiling. Clones are cheap and
/// share them.
#[derive(Clone)]
pub struct OpenCl(Arc<Shared>);

struct Shared {
    info: DeviceInfo,
    queue: CommandQueue,
    target: Target,
    programs: Arc<Programs<Program>>,
    context: Context,
}

static OPEN: Mutex<LiteMap<usize, OpenCl>> = Mutex::new(LiteMap::new());

impl OpenCl {
    /// Opens a device, counting through every platform's devices in turn. Every call for one index
    /// gives the same context and queue.
    ///
    /// # Errors
    /// If there is no loader, no platform or no such device.
    pub fn open(index: usize) -> Result<Self> {
        let mut open = lock(&OPEN);
        if let Some(opencl) = open.get(&index) {
            return Ok(opencl.clone());
        }
        let (devices, found) = &*discover::FOUND;
        let (Some(device), Some(info)) = (devices.get(index), found.devices.get(index)) else {
            match found.problems.first() {
                Some(problem) if devices.is_empty() => bail!(NoDevice, "{problem}"),
                _ => bail!(NoDevice, "there is no OpenCL device {index}: the platforms have {}", devices.len()),
            }
        };
        let context = Context::from_device(device).map_err(failed("clCreateContext"))?;
        let queue = profiling_queue(&context)?;
        shelf::share(context.get());
        let (target, programs) = (Target::from(&queue), kernels::programs_of(&context));
        let opencl = Self(Arc::new(Shared { info: info.clone(), queue, target, programs, context }));
        open.insert(index, opencl.clone());
        Ok(opencl)
    }

    /// Facts about the device.
    #[must_use]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// A context that holds this device alone.
    #[must_use]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The queue on which a benchmark's work is timed.
    #[must_use]
    pub fn queue(&self) -> &CommandQueue {
        &self.0.queue
    }

    /// Builds OpenCL C for this device. A given source is built once.
    ///
    /// # Errors
    /// With the compiler's log, if the source does not compile.
    pub fn compile(&self, source: &str) -> Result<Arc<Program>> {
        self.compile_with(source, "")
    }

    /// Like [`OpenCl::compile`], with build options, such as `"-DTILE=16 -cl-std=CL3.0"`.
    ///
    /// # Errors
    /// As for [`OpenCl::compile`].
    pub fn compile_with(&self, source: &str, options: impl CompilerOptions) -> Result<Arc<Program>> {
        self.0.programs.get_or_compile(source, &options, None, |options| {
            build(self.context(), Device::new(self.context().default_device()), source, &options.join(" "))
                .map(Arc::new)
        })
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCl({}, {:?})", self.0.info.index, self.0.info.name)
    }
}

crate::api::backend!(OpenCl, opened by Self::open);

impl Opened for OpenCl {
    fn target(&self) -> Target {
        self.0.target.clone()
    }

    fn begin_state(&self) {
        self.0.programs.forget_use();
    }

    fn settle(&self) -> Result<()> {
        self.queue().finish().map_err(failed("clFinish"))
    }
}

impl Output<OpenCl> for () {}

macro_rules! outputs {
    ($($type:ty => |$value:ident| $events:expr,)*) => {$(
        impl Output<OpenCl> for $type {
            fn has_costly_drop() -> bool {
                false
            }

            fn split(self, commands: &mut Vec<Returned>) -> Option<Self> {
                let $value = self;
                commands.extend($events.into_iter().map(Into::<Command>::into).map(Returned::queued));
                None
            }
        }
    )*};
}

outputs! {
    Event => |event| [event],
    Vec<Event> => |events| events,
    Command => |command| [command],
    Vec<Command> => |commands| commands,
}
