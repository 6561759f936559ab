//! The driver's calls that several files make, and its errors.

use std::mem::ManuallyDrop;

use base::{Error, ErrorKind, Result, bail, error};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::context::context::retain_context;
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::cl_context;

use crate::api::HasKind;

pub(super) const NO_PROFILING: &str = "the OpenCL queue has no profiling: create it with CL_QUEUE_PROFILING_ENABLE, which \
    `gpu_timing::queue_properties()` gives once a profile has started";

pub(super) fn build(context: &Context, device: Device, source: &str, options: &str) -> Result<Program> {
    let mut program = Program::create_from_source(context, source).map_err(failed("clCreateProgramWithSource"))?;
    if let Err(error) = program.build(&[device.id()], options) {
        let log = program.get_build_log(device.id()).unwrap_or_default();
        bail!(Compile, "the kernel did not compile ({error}). The compiler says:\n{}", log.trim());
    }
    Ok(program)
}

/// An in-order queue on the context's first device.
pub(super) fn profiling_queue(context: &Context) -> Result<CommandQueue> {
    // The call that replaces this one is missing from OpenCL 1.2.
    #[allow(deprecated)]
    CommandQueue::create_default(context, CL_QUEUE_PROFILING_ENABLE).map_err(failed("clCreateCommandQueue"))
}

pub(super) fn buffer(context: &Context, bytes: usize) -> Result<Buffer<u32>> {
    // SAFETY: there is no host pointer.
    unsafe { Buffer::create(context, CL_MEM_READ_WRITE, bytes / 4, std::ptr::null_mut()) }
        .map_err(failed("clCreateBuffer"))
}

/// The queue's context, borrowed: the queue keeps it alive. It lists no devices.
pub(super) fn context_of(queue: &CommandQueue) -> Result<ManuallyDrop<Context>> {
    Ok(ManuallyDrop::new(Context::new(queue.context().map_err(failed("clGetCommandQueueInfo"))?, &[])))
}

/// A reference of our own to a context, which lists only `device`.
///
/// # Safety
/// `raw` must be a valid context.
pub(super) unsafe fn retained_context(raw: cl_context, device: Device) -> Result<Context> {
    // SAFETY: the caller promises a valid context.
    unsafe { retain_context(raw) }.map_err(failed("clRetainContext"))?;
    Ok(Context::new(raw, &[device.id()]))
}

/// Names the call that gave an error.
pub(super) fn failed<E: Into<ClError>>(call: &'static str) -> impl Fn(E) -> Error {
    move |error| {
        let error = error.into();
        error!("{call} failed with {error}").of_kind(error.error_kind()).caused_by(error)
    }
}

impl HasKind for ClError {
    fn error_kind(&self) -> ErrorKind {
        use opencl3::error_codes::{CL_INVALID_BUFFER_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};
        match self.0 {
            CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
            _ => ErrorKind::Driver,
        }
    }
}
