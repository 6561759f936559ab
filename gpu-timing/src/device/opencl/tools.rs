//! The kernels and buffers that measuring needs in a context.

use std::mem::ManuallyDrop;
use std::time::Duration;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};

use super::queue::OpenClQueue;
use super::{build, failed};
use crate::device::sampler::Cache;
use crate::device::tick::tick_s;
use crate::device::{Command, Mark, Queue};
use crate::error::{Result, error};

/// Taken as the cache's size when it is unknown. It covers the largest caches on current GPUs.
const UNKNOWN_CACHE_BYTES: u64 = 256 << 20;
const FLUSH_ELEMENT_BYTES: usize = 16;

pub(super) struct Tools {
    pub tick_s: f64,
    delay: Kernel,
    flush: Kernel,
    sink: Buffer<u32>,
    flush_bytes: usize,
    flush_buffer: Option<Buffer<u32>>,
    /// The most steps a second that the delay kernel has been seen to take.
    steps_per_second: f64,
    device: Device,
}

impl Tools {
    pub fn new(target: &OpenClQueue) -> Result<Self> {
        let (device, info) = (target.raw_device()?, target.device()?);
        let context = context_of(&target.queue, device)?;
        let program = build(&context, device, include_str!("kernels.cl"), "")?;
        let kernel = |name| Kernel::create(&program, name).map_err(failed("clCreateKernel"));
        let room = info.max_allocation_bytes.unwrap_or(u64::MAX);
        let mut tools = Self {
            tick_s: device.profiling_timer_resolution().map_err(failed("clGetDeviceInfo"))?.max(1) as f64 * 1e-9,
            delay: kernel("gpu_timing_delay")?,
            flush: kernel("gpu_timing_flush")?,
            // SAFETY: there is no host pointer.
            sink: unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, 1, std::ptr::null_mut()) }
                .map_err(failed("clCreateBuffer"))?,
            flush_bytes: (2 * info.cache_bytes.unwrap_or(UNKNOWN_CACHE_BYTES)).min(room) as usize & !0xfff,
            flush_buffer: None,
            steps_per_second: 0.0,
            device,
        };
        let mut intervals_ns = Vec::new();
        for _ in 0..6 {
            const STEPS: u64 = 100_000;
            let event = tools.launch_delay(&target.queue, STEPS)?;
            Mark::wait(&event)?;
            let (start, end) = Command(event).span_ns()?;
            intervals_ns.push(end - start);
            // No processor takes a step in under a nanosecond, whatever its timer says.
            let rate = STEPS as f64 * 1e9 / (end - start).max(STEPS) as f64;
            tools.steps_per_second = tools.steps_per_second.max(rate);
        }
        // NVIDIA's runtime declares 1 µs, and steps by 32 ns.
        tools.tick_s = tools.tick_s.min(tick_s(&intervals_ns));
        Ok(tools)
    }

    /// Keeps the queue busy for about `time`.
    pub fn delay(&self, queue: &CommandQueue, time: Duration) -> Result<Event> {
        self.launch_delay(queue, (time.as_secs_f64() * self.steps_per_second) as u64)
    }

    fn launch_delay(&self, queue: &CommandQueue, steps: u64) -> Result<Event> {
        // SAFETY: the arguments are the kernel's, and its one item writes the sink's one word.
        unsafe {
            self.delay
                .set_arg(0, &self.sink.get())
                .and(self.delay.set_arg(1, &steps))
                .map_err(failed("clSetKernelArg"))?;
            launch(queue, &self.delay, 1)
        }
    }

    pub fn flush(&mut self, queue: &CommandQueue, cache: Cache) -> Result<()> {
        if cache == Cache::Warm {
            return Ok(());
        }
        let (bytes, is_new) = (self.flush_bytes, self.flush_buffer.is_none());
        let no_room = |error| {
            error!(
                "the device has no {} MiB left to flush its cache with ({error}): free some, or use `--cache warm`",
                bytes >> 20
            )
        };
        // SAFETY: there is no host pointer, and the fill and the kernel cover the buffer exactly.
        unsafe {
            let buffer = match &mut self.flush_buffer {
                Some(buffer) => buffer,
                none => {
                    let context = context_of(queue, self.device)?;
                    none.insert(
                        Buffer::create(&context, CL_MEM_READ_WRITE, bytes / 4, std::ptr::null_mut())
                            .map_err(no_room)?,
                    )
                }
            };
            if is_new || cache == Cache::Dirty {
                queue.enqueue_fill_buffer(buffer, &[0], 0, bytes, &[]).map_err(no_room)?;
            } else {
                self.flush.set_arg(0, &buffer.get()).map_err(failed("clSetKernelArg"))?;
                launch(queue, &self.flush, bytes / FLUSH_ELEMENT_BYTES)?;
            }
        }
        Ok(())
    }
}

/// The queue's context, borrowed: the queue keeps it alive.
fn context_of(queue: &CommandQueue, device: Device) -> Result<BorrowedContext> {
    let raw = queue.context().map_err(failed("clGetCommandQueueInfo"))?;
    Ok(ManuallyDrop::new(Context::new(raw, &[device.id()])))
}

type BorrowedContext = ManuallyDrop<Context>;

/// # Safety
/// The kernel's arguments must be set, and valid for `items` work-items.
unsafe fn launch(queue: &CommandQueue, kernel: &Kernel, items: usize) -> Result<Event> {
    let none = std::ptr::null();
    // SAFETY: there is one dimension, and one size for it.
    unsafe { queue.enqueue_nd_range_kernel(kernel.get(), 1, none, &items, none, &[]) }
        .map_err(failed("clEnqueueNDRangeKernel"))
}
