//! A kernel that takes a time in proportion to a number of steps.

use base::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, ClMem};
use opencl3::program::Program;

use super::calls::{buffer, failed};

/// The source of this kernel, and of the cache flush.
pub(super) const SOURCE: &str = include_str!("kernels.cl");

pub(super) struct Delay {
    kernel: Kernel,
    sink: Buffer<u32>,
}

impl Delay {
    /// `program` is built from [`SOURCE`].
    pub fn new(context: &Context, program: &Program) -> Result<Self> {
        let kernel = Kernel::create(program, "gpu_timing_delay").map_err(failed("clCreateKernel"))?;
        Ok(Self { kernel, sink: buffer(context, 4)? })
    }

    pub fn launch(&self, queue: &CommandQueue, steps: u64, after: Option<&Event>) -> Result<Event> {
        // SAFETY: the arguments are the kernel's, and its one item writes the sink's one word.
        unsafe {
            self.kernel
                .set_arg(0, &self.sink.get())
                .and(self.kernel.set_arg(1, &steps))
                .map_err(failed("clSetKernelArg"))?;
            launch(queue, &self.kernel, 1, after)
        }
    }
}

/// # Safety
/// The kernel's arguments must be set, and valid for `items` work-items.
pub(super) unsafe fn launch(
    queue: &CommandQueue,
    kernel: &Kernel,
    items: usize,
    after: Option<&Event>,
) -> Result<Event> {
    let (none, after) = (std::ptr::null(), after.map(Event::get));
    // SAFETY: there is one dimension, and one size for it.
    unsafe { queue.enqueue_nd_range_kernel(kernel.get(), 1, none, &items, none, after.as_slice()) }
        .map_err(failed("clEnqueueNDRangeKernel"))
}
