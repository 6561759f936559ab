//! A queue that work is timed on, and the commands that put timestamps on it.

use std::sync::{Arc, OnceLock};

use base::{Result, bail};
use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue, retain_command_queue,
};
use opencl3::event::Event;
use opencl3::types::cl_command_queue;

use super::calls::{NO_PROFILING, failed};
use super::check::Check;
use super::marks::{self, Kind, Words};
use super::stamp::Stamp;
use super::verdict::Verdict;

pub(super) struct OpenClQueue {
    /// Holds a reference of its own.
    pub queue: CommandQueue,
    words: OnceLock<Arc<Words>>,
}

impl OpenClQueue {
    /// # Safety
    /// `raw` must be a valid queue.
    pub unsafe fn retain(raw: cl_command_queue) -> Result<Self> {
        // Every device has at least this many.
        const DIMENSIONS: u32 = 3;
        // SAFETY: the caller promises a valid queue.
        unsafe { retain_command_queue(raw) }.map_err(failed("clRetainCommandQueue"))?;
        Ok(Self { queue: CommandQueue::new(raw, DIMENSIONS), words: OnceLock::new() })
    }

    /// Whether commands may overtake each other. It is an error if the queue has no profiling.
    pub fn is_out_of_order(&self) -> Result<bool> {
        let properties = self.queue.properties().map_err(failed("clGetCommandQueueInfo"))?;
        if properties & CL_QUEUE_PROFILING_ENABLE == 0 {
            bail!("{NO_PROFILING}");
        }
        Ok(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
    }

    /// The check of the device's timestamps. It may still be running.
    pub fn check(&self) -> Result<&'static Check> {
        let context = self.queue.context().map_err(failed("clGetCommandQueueInfo"))?;
        // SAFETY: the queue keeps its context valid.
        unsafe { Check::of(self.raw_device()?, context) }
    }

    /// Queues a command whose timestamp comes after all the work so far. If the device has no reliable one, the error
    /// comes when it is read and not here, because work that returns its events never needs it.
    pub fn marker(&self) -> Result<Event> {
        let check = self.check()?;
        self.enqueue(check.wait().kind().unwrap_or(Kind::Marker), check)
    }

    pub fn enqueue_stamp(&self) -> Result<Stamp> {
        let check = self.check()?;
        // Until the device's timestamps have been checked, use a fill, which is likelier to be right than a marker.
        let kind = check.verdict().map_or(Ok(Kind::Fill), Verdict::kind)?;
        Ok(Stamp { event: self.enqueue(kind, check)?, kind, check })
    }

    fn enqueue(&self, kind: Kind, check: &Check) -> Result<Event> {
        match kind {
            Kind::Marker => marks::marker(&self.queue),
            Kind::Fill => {
                let word = self.words.get_or_init(|| check.words.hold()).of(&self.queue)?;
                // Even a marker with wrong timestamps waits for earlier commands, so it can order the fill.
                let earlier = self.is_out_of_order()?.then(|| marks::marker(&self.queue)).transpose()?;
                marks::fill(&self.queue, &word, 4, earlier.as_ref())
            }
        }
    }

    pub fn device(&self) -> Result<base::DeviceInfo> {
        super::discover::listed(self.raw_device()?)
    }

    pub fn raw_device(&self) -> Result<opencl3::device::Device> {
        Ok(opencl3::device::Device::new(self.queue.device().map_err(failed("clGetCommandQueueInfo"))?))
    }
}
