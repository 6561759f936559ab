//! Keeps the result of checking each device's timestamps, which benchmarks, timers and regions share.
//!
//! The check runs once per process. It has its own thread, because the application's work can delay it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use base::{Result, bail, error, lock};
use litemap::LiteMap;
use opencl3::context::context::{CL_CONTEXT_DEVICES, get_context_info};
use opencl3::device::Device;
use opencl3::event::Event;
use opencl3::types::cl_context;

use super::calls::{failed, retained_context};
use super::marks::SharedWords;
use super::probe;
use super::verdict::Verdict;

/// A check that takes longer than this is probably queued behind the application's work.
const PATIENCE: Duration = Duration::from_millis(250);

static CHECKS: Mutex<LiteMap<usize, &'static Check>> = Mutex::new(LiteMap::new());

/// One device's check.
pub(super) struct Check {
    /// When it began, or finished building a program. A build waits for none of the application's work.
    unstuck: Mutex<Instant>,
    verdict: OnceLock<Verdict>,
    /// Whether a finished command could not be read because the check was still running.
    is_needed: AtomicBool,
    pub words: SharedWords,
}

impl Check {
    /// The device's check. The first call starts it, in `context`.
    ///
    /// # Safety
    /// `context` must be valid, and hold `device`.
    pub unsafe fn of(device: Device, context: cl_context) -> Result<&'static Self> {
        let mut checks = lock(&CHECKS);
        if let Some(check) = checks.get(&device.id().addr()) {
            return Ok(check);
        }
        // SAFETY: the caller promises a valid context.
        let context = unsafe { retained_context(context, device) }?;
        let check: &Self = Box::leak(Box::new(Self {
            unstuck: Mutex::new(Instant::now()),
            verdict: OnceLock::new(),
            is_needed: AtomicBool::new(false),
            words: SharedWords::default(),
        }));
        let spawned = std::thread::Builder::new().name("gpu-timing".into()).spawn(move || {
            let verdict = probe::examine(&context, &check.unstuck);
            // Release the context before publishing the verdict, since the process may exit straight after that.
            drop(context);
            check.verdict.get_or_init(|| verdict);
        });
        if let Err(cause) = spawned {
            check.verdict.get_or_init(|| Verdict::unchecked(&error!("no thread could be started ({cause})")));
        }
        checks.insert(device.id().addr(), check);
        Ok(check)
    }

    /// The check of the device that a command was queued for.
    pub fn of_command(event: &Event) -> Result<&'static Self> {
        let queue = event.command_queue().map_err(failed("clGetEventInfo"))?;
        if queue.is_null() {
            bail!("a user event was given, and only commands have a time");
        }
        let context = event.context().map_err(failed("clGetEventInfo"))?;
        let devices = get_context_info(context, CL_CONTEXT_DEVICES).map_err(failed("clGetContextInfo"))?;
        let device = match devices.to_vec_intptr()[..] {
            // The queue is asked only if it must be, since the application may have released it.
            [only] => only,
            _ => opencl3::command_queue::get_command_queue_info(queue, opencl3::command_queue::CL_QUEUE_DEVICE)
                .map_err(failed("clGetCommandQueueInfo"))?
                .to_ptr(),
        };
        // SAFETY: the context has just answered, and the device is one of its own.
        unsafe { Self::of(Device::new(device as _), context) }
    }

    /// The verdict, or `None` while the check is running.
    pub fn verdict(&self) -> Option<&Verdict> {
        self.verdict.get()
    }

    /// Like [`Check::verdict`], but if the check is still running, it records that a finished command is waiting for
    /// it.
    pub fn verdict_to_read_by(&self) -> Option<&Verdict> {
        self.verdict().or_else(|| {
            self.is_needed.store(true, Ordering::Relaxed);
            None
        })
    }

    pub fn wait(&self) -> &Verdict {
        self.verdict.wait()
    }

    /// Waits for the verdict, until at most `PATIENCE` after the check was last known to be moving.
    pub fn wait_briefly(&self) -> Option<&Verdict> {
        while self.verdict().is_none() && lock(&self.unstuck).elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.verdict()
    }
}

/// Waits briefly for the checks that a finished command is waiting on, and says whether there were any.
pub(crate) fn wait_for_needed_checks() -> bool {
    let is_needed = |check: &&Check| check.is_needed.swap(false, Ordering::Relaxed);
    let needed: Vec<_> = lock(&CHECKS).values().copied().filter(is_needed).collect();
    needed.into_iter().filter_map(Check::wait_briefly).count() > 0
}
