//! An OpenCL device as regions see it, and the check that its markers bracket work.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::{Context, context::retain_context};
use opencl3::device::Device;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

use super::event::end_ns;
use super::queue::OpenClQueue;
use super::{discover, failed};
use crate::device::timebase::{Calibration, Timebase};
use crate::device::{Command, DeviceInfo, Mark, Target};
use crate::error::{Result, error, lock};

pub(super) struct OpenClTimebase {
    context: Arc<Context>,
    device: Device,
    verdict: Arc<OnceLock<Calibration>>,
}

impl OpenClTimebase {
    /// Starts the device's check on a thread of its own, so that no region waits for it.
    pub fn new(queue: &OpenClQueue) -> Result<Self> {
        static VERDICTS: Mutex<BTreeMap<usize, Arc<OnceLock<Calibration>>>> = Mutex::new(BTreeMap::new());
        let (device, raw) = (queue.raw_device()?, queue.queue.context().map_err(failed("clGetCommandQueueInfo"))?);
        // SAFETY: the queue keeps its context valid.
        unsafe { retain_context(raw) }.map_err(failed("clRetainContext"))?;
        let context = Arc::new(Context::new(raw, &[device.id()]));
        let verdict = lock(&VERDICTS).entry(device.id().addr()).or_default().clone();
        if verdict.get().is_none() {
            let (context, verdict) = (context.clone(), verdict.clone());
            // Without the thread, the check is made when the profile finishes.
            let _ = std::thread::Builder::new().name("gpu-timing".into()).spawn(move || {
                // The context is let go before the verdict is in, since the process may exit straight after.
                verdict.get_or_init(move || check(&context));
            });
        }
        Ok(Self { context, device, verdict })
    }
}

fn private_queue(context: &Context) -> Result<CommandQueue> {
    // The call that replaces this one is missing from OpenCL 1.2.
    #[allow(deprecated)]
    CommandQueue::create_default(context, CL_QUEUE_PROFILING_ENABLE).map_err(failed("clCreateCommandQueue"))
}

fn check(context: &Context) -> Calibration {
    match bracketed_fills(context) {
        Ok(trials) => judge(&trials),
        Err(cause) => Calibration::Doubtful(error!("its markers could not be checked against known work: {cause}")),
    }
}

/// For each trial, the times of a marker, of the start and the end of a fill, and of a second marker.
fn bracketed_fills(context: &Context) -> Result<Vec<[u64; 4]>> {
    const BYTES: usize = 1 << 20;
    let queue = private_queue(context)?;
    // SAFETY: there is no host pointer, the fill covers the buffer exactly, and the wait lists are empty.
    unsafe {
        let mut buffer = Buffer::<u32>::create(context, CL_MEM_READ_WRITE, BYTES / 4, std::ptr::null_mut())
            .map_err(failed("clCreateBuffer"))?;
        let marker = || queue.enqueue_marker_with_wait_list(&[]).map_err(failed("clEnqueueMarkerWithWaitList"));
        let trial = |value| {
            let before = marker()?;
            let fill = queue.enqueue_fill_buffer(&mut buffer, &[value], 0, BYTES, &[]);
            let (fill, after) = (Command(fill.map_err(failed("clEnqueueFillBuffer"))?), marker()?);
            Mark::wait(&after)?;
            let (start, end) = fill.span_ns()?;
            Ok([end_ns(&before)?, start, end, end_ns(&after)?])
        };
        (1..=3).map(trial).collect()
    }
}

fn judge(trials: &[[u64; 4]]) -> Calibration {
    // Two engines of a GPU may stamp one moment a tick or two apart.
    const SLACK_NS: u64 = 2_000;
    if trials.iter().all(|&[before, start, end, after]| before <= start + SLACK_NS && end <= after + SLACK_NS) {
        return Calibration::Plain;
    }
    Calibration::Wrong(error!(
        "this OpenCL driver's markers do not bracket the work between them: `track` the commands for their busy time"
    ))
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
        Ok(Target::from(&private_queue(&self.context)?))
    }

    fn calibration(&self, may_wait: bool) -> Calibration {
        let verdict =
            if may_wait { Some(self.verdict.get_or_init(|| check(&self.context))) } else { self.verdict.get() };
        verdict.cloned().unwrap_or_else(|| Calibration::Doubtful(error!("its markers have not been checked yet")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_on_the_wrong_side_of_the_work_condemns_the_device() {
        let good = [10_000, 11_000, 90_000, 91_000];
        assert_eq!(judge(&[good, good]), Calibration::Plain);
        for bad in [[10_000, 11_000, 90_000, 12_000], [90_000, 11_000, 90_000, 91_000]] {
            assert!(matches!(judge(&[good, bad]), Calibration::Wrong(_)));
        }
    }
}
