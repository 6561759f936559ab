//! The OpenCL backend.

mod check;
mod delay;
mod discover;
mod event;
#[cfg(feature = "harness")]
mod kernels;
mod marks;
mod probe;
mod queue;
#[cfg(feature = "harness")]
mod sampler;
mod scale;
#[cfg(feature = "harness")]
mod shelf;
#[cfg(feature = "regions")]
mod timebase;
#[cfg(feature = "harness")]
mod tools;

use std::fmt;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use litemap::LiteMap;
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::{Context, context::retain_context};
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::cl_context;

#[cfg(feature = "regions")]
pub(super) use self::check::wait_for_needed_checks;
use super::compile::Programs;
use super::{Backend, CompilerOptions, DeviceInfo, Discovery, Sealed, Target};
use crate::error::{Error, Result, bail, error, lock};

/// An OpenCL device, with a context and one in-order queue that has profiling. Clones are cheap and
/// share them.
#[derive(Clone)]
pub struct OpenCl(Arc<Shared>);

struct Shared {
    info: DeviceInfo,
    queue: CommandQueue,
    target: Target,
    programs: Programs<Program>,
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
        #[cfg(feature = "harness")]
        shelf::share(context.get());
        let target = Target::from(&queue);
        let opencl = Self(Arc::new(Shared { info: info.clone(), queue, target, programs: Programs::new(), context }));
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

fn build(context: &Context, device: Device, source: &str, options: &str) -> Result<Program> {
    let mut program = Program::create_from_source(context, source).map_err(failed("clCreateProgramWithSource"))?;
    if let Err(error) = program.build(&[device.id()], options) {
        let log = program.get_build_log(device.id()).unwrap_or_default();
        bail!(Compile, "the kernel did not compile ({error}). The compiler says:\n{}", log.trim());
    }
    Ok(program)
}

/// An in-order queue on the context's first device.
fn profiling_queue(context: &Context) -> Result<CommandQueue> {
    // The call that replaces this one is missing from OpenCL 1.2.
    #[allow(deprecated)]
    CommandQueue::create_default(context, CL_QUEUE_PROFILING_ENABLE).map_err(failed("clCreateCommandQueue"))
}

fn buffer(context: &Context, bytes: usize) -> Result<Buffer<u32>> {
    // SAFETY: there is no host pointer.
    unsafe { Buffer::create(context, CL_MEM_READ_WRITE, bytes / 4, std::ptr::null_mut()) }
        .map_err(failed("clCreateBuffer"))
}

/// The queue's context, borrowed: the queue keeps it alive. It lists no devices.
fn context_of(queue: &CommandQueue) -> Result<ManuallyDrop<Context>> {
    Ok(ManuallyDrop::new(Context::new(queue.context().map_err(failed("clGetCommandQueueInfo"))?, &[])))
}

/// A reference of our own to a context, which lists only `device`.
///
/// # Safety
/// `raw` must be a valid context.
unsafe fn retained_context(raw: cl_context, device: Device) -> Result<Context> {
    // SAFETY: the caller promises a valid context.
    unsafe { retain_context(raw) }.map_err(failed("clRetainContext"))?;
    Ok(Context::new(raw, &[device.id()]))
}

/// Names the call that gave an error.
fn failed<E: Into<ClError>>(call: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        let error = error.into();
        error!("{call} failed with {error}").of_kind(super::status::of_opencl(error.0)).caused_by(error)
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OpenCl({}, {:?})", self.0.info.index, self.0.info.name)
    }
}

impl From<&OpenCl> for Target {
    fn from(opencl: &OpenCl) -> Self {
        opencl.target()
    }
}

impl Backend for OpenCl {
    fn info(&self) -> &DeviceInfo {
        Self::info(self)
    }
}

impl Sealed for OpenCl {
    const NAME: &'static str = "opencl";

    fn discover() -> Discovery {
        discover::FOUND.1.clone()
    }

    fn open_at(index: usize) -> Result<Self> {
        Self::open(index)
    }

    fn target(&self) -> Target {
        self.0.target.clone()
    }

    #[cfg(feature = "harness")]
    fn begin_state(&self) {
        self.0.programs.forget_use();
    }

    fn settle(&self) -> Result<()> {
        self.queue().finish().map_err(failed("clFinish"))
    }
}
