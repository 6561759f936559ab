//! The kernels and buffers that measuring needs in a context.

use std::time::Duration;

use base::{Cache, Result, error};
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};

use super::calls::{build, context_of, failed};
use super::delay::{self, Delay, launch};
use super::event::{raw_span, wait};
use super::queue::OpenClQueue;
use crate::api::tick_s;

/// Taken as the cache's size when it is unknown. It covers the largest caches on current GPUs.
const UNKNOWN_CACHE_BYTES: u64 = 256 << 20;
/// The number of steps in the launches that measure the delay kernel's speed.
const RATE_STEPS: u64 = 100_000;
const FLUSH_ELEMENT_BYTES: usize = 16;
/// Windows resets a GPU after one launch of 2 s. This stays under that even if the clock falls to a tenth.
const LONGEST_LAUNCH: Duration = Duration::from_millis(100);

pub(super) struct Tools {
    pub tick_s: f64,
    /// What a reader of the times should know about the device's timestamps.
    pub caution: Option<String>,
    delay: Delay,
    flush: Kernel,
    flush_bytes: usize,
    flush_buffer: Option<Buffer<u32>>,
    /// The most steps a second that the delay kernel has been seen to take.
    steps_per_second: f64,
}

impl Tools {
    pub fn new(target: &OpenClQueue) -> Result<Self> {
        let (device, info) = (target.raw_device()?, target.device()?);
        let verdict = target.check()?.wait();
        let (ns_each, context) = (verdict.scale.clone()?.ns_each(), context_of(&target.queue)?);
        let program = build(&context, device, delay::SOURCE, "")?;
        let room = info.max_allocation_bytes.unwrap_or(u64::MAX);
        let mut tools = Self {
            tick_s: 0.0,
            caution: verdict.caution.as_ref().map(|caution| format!("On this device, {caution}.")),
            delay: Delay::new(&context, &program)?,
            flush: Kernel::create(&program, "gpu_timing_flush").map_err(failed("clCreateKernel"))?,
            flush_bytes: (2 * info.cache_bytes.unwrap_or(UNKNOWN_CACHE_BYTES)).min(room) as usize & !0xfff,
            flush_buffer: None,
            steps_per_second: 0.0,
        };
        // To find the timer's tick, time launches of many lengths, some of them close together.
        let spans = tools.raw_spans(&target.queue, (0..48).map(|index| index * (17 + 3 * index)))?;
        let timed = tools.raw_spans(&target.queue, [RATE_STEPS; 6])?;
        // The declared tick is a last resort: NVIDIA's runtime declares 1 µs and steps by 32 ns, and Intel's GPUs round
        // it.
        tools.tick_s = match [&spans[..], &timed].concat() {
            all if all.iter().any(|&span| span > 0) => tick_s(&all) * ns_each,
            _ => device.profiling_timer_resolution().map_err(failed("clGetDeviceInfo"))?.max(1) as f64 * 1e-9,
        };
        // No processor takes a step in under a nanosecond, whatever its timer says.
        let quickest_ns = (timed.into_iter().min().unwrap_or(0) as f64 * ns_each).max(RATE_STEPS as f64);
        tools.steps_per_second = RATE_STEPS as f64 / (quickest_ns * 1e-9).max(tools.tick_s);
        Ok(tools)
    }

    /// How long the delay kernel takes for each number of steps, in the driver's own unit.
    fn raw_spans(&self, queue: &CommandQueue, steps: impl IntoIterator<Item = u64>) -> Result<Vec<u64>> {
        let mut events: Vec<Event> = Vec::new();
        for steps in steps {
            events.push(self.delay.launch(queue, steps, events.last())?);
        }
        events.last().map(wait).transpose()?;
        events.iter().map(|event| raw_span(event).map(|(start, complete)| complete - start)).collect()
    }

    /// Keeps the queue busy for about `time`. The event is that of the last launch.
    pub fn delay(&self, queue: &CommandQueue, time: Duration) -> Result<Event> {
        let (launches, each) = split(time);
        let steps = (each.as_secs_f64() * self.steps_per_second) as u64;
        let mut last = self.delay.launch(queue, steps, None)?;
        for _ in 1..launches {
            // The system's GPU watchdog times all the launches that are submitted together, so submit each by itself.
            queue.flush().map_err(failed("clFlush"))?;
            last = self.delay.launch(queue, steps, Some(&last))?;
        }
        Ok(last)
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
                    let context = context_of(queue)?;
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
                launch(queue, &self.flush, bytes / FLUSH_ELEMENT_BYTES, None)?;
            }
        }
        Ok(())
    }
}

/// How many launches make a delay of `time`, and how long each is.
fn split(time: Duration) -> (u32, Duration) {
    let launches = (time.div_duration_f64(LONGEST_LAUNCH).ceil() as u32).max(1);
    (launches, time / launches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_delay_is_made_of_short_launches() {
        for (total_ms, launches, each_ms) in [(0, 1, 0), (100, 1, 100), (150, 2, 75), (30_000, 300, 100)] {
            assert_eq!(split(Duration::from_millis(total_ms)), (launches, Duration::from_millis(each_ms)));
        }
    }
}
