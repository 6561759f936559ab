//! An OpenCL device as regions see it.

use std::sync::Arc;

use base::{DeviceInfo, Error, Result};
use opencl3::context::Context;
use opencl3::device::Device;

use super::calls::{context_of, profiling_queue, retained_context};
use super::check::Check;
use super::discover;
use super::marks::Words;
use super::queue::OpenClQueue;
use crate::api::{Calibration, Target, Timebase};

pub(super) struct OpenClTimebase {
    /// Keeps the marks' buffers alive. A region's target may last for only one call, and releasing a buffer with it
    /// could wait for the device.
    _words: Arc<Words>,
    context: Context,
    device: Device,
    check: &'static Check,
}

impl OpenClTimebase {
    pub fn new(queue: &OpenClQueue) -> Result<Self> {
        let (device, check) = (queue.raw_device()?, queue.check()?);
        // SAFETY: the queue keeps its context valid.
        let context = unsafe { retained_context(context_of(&queue.queue)?.get(), device) }?;
        Ok(Self { _words: check.words.hold(), context, device, check })
    }
}

impl Timebase for OpenClTimebase {
    fn device(&self) -> usize {
        self.device.id().addr()
    }

    fn describe(&self) -> Result<DeviceInfo> {
        discover::listed(self.device)
    }

    fn span_cost_ns(&self) -> f64 {
        50_000.0
    }

    fn side_queue(&self) -> Result<Target> {
        Ok(Target::from(&profiling_queue(&self.context)?))
    }

    fn calibration(&self, may_wait: bool) -> Calibration {
        // No span is read until the device's timestamps have been checked.
        let Some(verdict) = (if may_wait { Some(self.check.wait()) } else { self.check.verdict() }) else {
            return Calibration::Plain;
        };
        match (verdict.kind(), &verdict.caution) {
            (Err(reason), _) => Calibration::Wrong(reason),
            (_, Some(caution)) => Calibration::Doubtful(Error::new(caution)),
            (_, None) => Calibration::Plain,
        }
    }
}
