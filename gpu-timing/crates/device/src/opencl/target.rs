//! A queue as a target.

use std::sync::{Arc, OnceLock};

use base::{Result, bail};
use opencl3::command_queue::CommandQueue;

use super::NAME;
use super::calls::failed;
use super::queue::OpenClQueue;
use super::shelf::Shelf;
use crate::api::{Mark, Queue, QueueId, Target};

struct OnQueue(OpenClQueue, OnceLock<Arc<Shelf>>);

#[doc(hidden)]
impl From<OpenClQueue> for Target {
    fn from(queue: OpenClQueue) -> Self {
        Self::new(OnQueue(queue, OnceLock::new()))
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
        Self::from(unsafe { OpenClQueue::retain(queue.get()) }.expect("a live queue can be retained"))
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
        unsafe { OpenClQueue::retain(queue.cast()) }.map(Self::from)
    }
}

impl Queue for OnQueue {
    fn id(&self) -> QueueId {
        let context = self.0.queue.device().map_or(0, |device| device.addr());
        QueueId { backend: NAME, context, queue: self.0.queue.get().addr(), thread: None }
    }

    fn check_marks(&self) -> Result<()> {
        if self.0.is_out_of_order()? {
            bail!("the OpenCL queue is out of order, so work can start before a marker: time an in-order queue");
        }
        Ok(())
    }

    fn prepare_marks(&self) -> Result<()> {
        self.check_marks()?;
        self.0.check()?.wait_briefly().map_or(Ok(()), |verdict| verdict.kind().map(drop))
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        let stamp = self.0.enqueue_stamp()?;
        // A runtime may hold commands back until a flush, and polling would then never see the mark.
        self.0.queue.flush().map_err(failed("clFlush"))?;
        Ok(Box::new(stamp))
    }

    fn stamp(&self, _: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        Ok(Box::new(self.0.enqueue_stamp()?))
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::api::Timebase>> {
        Ok(Box::new(super::timebase::OpenClTimebase::new(&self.0)?))
    }

    fn device(&self) -> Result<base::DeviceInfo> {
        self.0.device()
    }

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn crate::api::Sampler + '_>> {
        let context = self.0.queue.context().map_err(failed("clGetCommandQueueInfo"))?;
        Ok(Box::new(super::sampler::OpenClSampler::new(&self.0, self.1.get_or_init(|| super::shelf::of(context)))?))
    }
}
