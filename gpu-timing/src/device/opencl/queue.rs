//! An OpenCL queue as a target.

use std::sync::{Arc, OnceLock};

use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue, retain_command_queue,
};
use opencl3::event::Event;
use opencl3::types::cl_command_queue;

use super::check::{Check, Verdict};
use super::marks::{self, Kind, Stamp, Words};
use super::{OpenCl, failed};
use crate::device::{Mark, Queue, QueueId, Sealed, Target};
use crate::error::{Result, bail};

pub(super) const NO_PROFILING: &str = "the OpenCL queue has no profiling: create it with CL_QUEUE_PROFILING_ENABLE, which \
    `gpu_timing::queue_properties()` gives once a profile has started";

pub(super) struct OpenClQueue {
    /// Holds a reference of its own.
    pub queue: CommandQueue,
    words: OnceLock<Arc<Words>>,
    /// Where the tools are kept between measurements. It is looked up for the first.
    #[cfg(feature = "harness")]
    pub tools: OnceLock<Arc<super::shelf::Shelf>>,
}

impl OpenClQueue {
    /// # Safety
    /// `raw` must be a valid queue.
    unsafe fn retain(raw: cl_command_queue) -> Result<Self> {
        // Every device has at least this many.
        const DIMENSIONS: u32 = 3;
        // SAFETY: the caller promises a valid queue.
        unsafe { retain_command_queue(raw) }.map_err(failed("clRetainCommandQueue"))?;
        Ok(Self {
            queue: CommandQueue::new(raw, DIMENSIONS),
            words: OnceLock::new(),
            #[cfg(feature = "harness")]
            tools: OnceLock::new(),
        })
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
    #[cfg(feature = "harness")]
    pub fn marker(&self) -> Result<Event> {
        let check = self.check()?;
        self.enqueue(check.wait().kind().unwrap_or(Kind::Marker), check)
    }

    fn enqueue_stamp(&self) -> Result<Stamp> {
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

    pub fn raw_device(&self) -> Result<opencl3::device::Device> {
        Ok(opencl3::device::Device::new(self.queue.device().map_err(failed("clGetCommandQueueInfo"))?))
    }
}

/// For `&queue` where `queue` is itself a reference, as `OpenCl::queue` gives.
impl From<&&CommandQueue> for Target {
    fn from(queue: &&CommandQueue) -> Self {
        Self::from(*queue)
    }
}

impl From<&CommandQueue> for Target {
    fn from(queue: &CommandQueue) -> Self {
        // SAFETY: a `CommandQueue` holds a valid queue.
        Self::new(unsafe { OpenClQueue::retain(queue.get()) }.expect("a live queue can be retained"))
    }
}

impl Target {
    /// Borrows a `cl_command_queue` from ocl, another opencl3 or C code. The caller keeps its own
    /// reference, and may release it at any time.
    ///
    /// # Errors
    /// If the runtime refuses the queue.
    ///
    /// # Safety
    /// `queue` must be a valid `cl_command_queue` during this call.
    pub unsafe fn from_raw_opencl_queue<T>(queue: *mut T) -> Result<Self> {
        // SAFETY: the caller promises a valid queue.
        unsafe { OpenClQueue::retain(queue.cast()) }.map(Self::new)
    }
}

impl Queue for OpenClQueue {
    fn id(&self) -> QueueId {
        let context = self.queue.device().map_or(0, |device| device.addr());
        QueueId { backend: OpenCl::NAME, context, queue: self.queue.get().addr(), thread: None }
    }

    fn check_marks(&self) -> Result<()> {
        if self.is_out_of_order()? {
            bail!("the OpenCL queue is out of order, so work can start before a marker: time an in-order queue");
        }
        Ok(())
    }

    fn prepare_marks(&self) -> Result<()> {
        self.check_marks()?;
        self.check()?.wait_briefly().map_or(Ok(()), |verdict| verdict.kind().map(drop))
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        let stamp = self.enqueue_stamp()?;
        // A runtime may hold commands back until a flush, and polling would then never see the mark.
        self.queue.flush().map_err(failed("clFlush"))?;
        Ok(Box::new(stamp))
    }

    fn stamp(&self, _: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        Ok(Box::new(self.enqueue_stamp()?))
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::device::timebase::Timebase>> {
        Ok(Box::new(super::timebase::OpenClTimebase::new(self)?))
    }

    #[cfg(feature = "harness")]
    fn device(&self) -> Result<crate::DeviceInfo> {
        super::discover::listed(self.raw_device()?)
    }

    #[cfg(feature = "harness")]
    fn sampler(&self) -> Result<Box<dyn crate::device::sampler::Sampler + '_>> {
        Ok(Box::new(super::sampler::OpenClSampler::new(self)?))
    }
}
