//! An OpenCL queue as a target.

use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CommandQueue, retain_command_queue,
};
use opencl3::event::Event;
use opencl3::types::cl_command_queue;

use super::{OpenCl, failed};
use crate::device::{Mark, Queue, QueueId, Sealed, Target};
use crate::error::{Result, bail};

pub(super) const NO_PROFILING: &str = "the OpenCL queue has no profiling: create it with CL_QUEUE_PROFILING_ENABLE, which \
    `gpu_timing::queue_properties()` gives once a profile has started";

pub(super) struct OpenClQueue {
    /// Holds a reference of its own.
    pub queue: CommandQueue,
    /// Made for the first measurement, and kept for as long as the target lives.
    #[cfg(feature = "harness")]
    pub tools: std::sync::Mutex<Option<Box<super::tools::Tools>>>,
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
            #[cfg(feature = "harness")]
            tools: std::sync::Mutex::default(),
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

    pub fn marker(&self) -> Result<Event> {
        // SAFETY: the wait list is empty.
        unsafe { self.queue.enqueue_marker_with_wait_list(&[]) }.map_err(failed("clEnqueueMarkerWithWaitList"))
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

    fn mark(&self) -> Result<Box<dyn Mark>> {
        let marker = self.marker()?;
        // A runtime may hold commands back until a flush, and polling would then never see the marker.
        self.queue.flush().map_err(failed("clFlush"))?;
        Ok(Box::new(marker))
    }

    fn stamp(&self, _: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        Ok(Box::new(self.marker()?))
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
