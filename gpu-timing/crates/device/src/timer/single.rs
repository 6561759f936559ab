//! A stopwatch on one stream or queue.

use std::fmt;
use std::time::Duration;

use base::{Result, bail};

use crate::api::{Mark, QueueId, Target};

/// A stopwatch that runs on a device's own clock, in line with the work on one stream or queue.
///
/// It gives the raw span from start to stop. That includes any time for which the device waited for
/// the host, and the few microseconds that the two timestamps cost on a GPU.
///
/// ```
/// # fn main() -> gpu_timing::Outcome {
/// let mut timer = gpu_timing::Timer::new(gpu_timing::Host)?; // or `&stream`, or `&queue`
/// timer.start()?;
/// // Queue the work here.
/// timer.stop()?;
/// println!("{:?}", timer.elapsed()?);
/// # Ok(()) }
/// ```
pub struct Timer {
    target: Target,
    start: Option<(Box<dyn Mark>, QueueId)>,
    stop: Option<Box<dyn Mark>>,
}

impl Timer {
    /// A timer that has not started. The first one that a process makes on an OpenCL or wgpu device waits a moment,
    /// while the device's timestamps are checked.
    ///
    /// # Errors
    /// If the target is an OpenCL queue that has no profiling or is out of order, or its device's timestamps are
    /// missing or wrong.
    pub fn new(target: impl Into<Target>) -> Result<Self> {
        let target = target.into();
        target.queue().prepare_marks()?;
        Ok(Self { target, start: None, stop: None })
    }

    /// Starts after the work queued so far, without waiting for it. Forgets any earlier start and stop.
    ///
    /// # Errors
    /// If the driver fails, or the stream is being captured into a graph.
    pub fn start(&mut self) -> Result<()> {
        self.start_by(|target| target.queue().mark())
    }

    pub(crate) fn start_by(&mut self, mark: impl FnOnce(&Target) -> Result<Box<dyn Mark>>) -> Result<()> {
        self.reset();
        self.start = Some((mark(&self.target)?, self.target.queue().id()));
        Ok(())
    }

    /// Stops after the work queued so far, without waiting for it. A second stop replaces the first.
    ///
    /// # Errors
    /// If the timer has not started, or as for [`Timer::start`].
    pub fn stop(&mut self) -> Result<()> {
        self.stop_by(|target| target.queue().mark())
    }

    pub(crate) fn stop_by(&mut self, mark: impl FnOnce(&Target) -> Result<Box<dyn Mark>>) -> Result<()> {
        self.stop = Some(mark(self.running_target()?)?);
        Ok(())
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    /// Forgets the start and the stop.
    pub fn reset(&mut self) {
        (self.start, self.stop) = (None, None);
    }

    /// Whether the timer has been started since it was made or reset.
    #[must_use]
    pub fn started(&self) -> bool {
        self.start.is_some()
    }

    /// Whether the timer has been stopped since it was started.
    #[must_use]
    pub fn stopped(&self) -> bool {
        self.stop.is_some()
    }

    /// Whether the timer was stopped and the device has got that far, so that [`Timer::elapsed`]
    /// will not wait.
    ///
    /// # Errors
    /// If the device failed.
    pub fn ready(&self) -> Result<bool> {
        self.stop.as_ref().map_or(Ok(false), |stop| stop.is_reached())
    }

    /// The time from start to stop. It waits for the stop, and not for work queued after it. On a
    /// running timer it waits for the work queued so far, and gives the time up to there.
    ///
    /// # Errors
    /// If the timer has not started, or the device failed.
    pub fn elapsed(&self) -> Result<Duration> {
        self.elapsed_until(self.interim_mark()?.as_deref())
    }

    /// A stand-in for the stop, if the timer is running.
    pub(super) fn interim_mark(&self) -> Result<Option<Box<dyn Mark>>> {
        if self.stopped() { Ok(None) } else { self.running_target()?.queue().mark().map(Some) }
    }

    pub(super) fn elapsed_until(&self, interim: Option<&dyn Mark>) -> Result<Duration> {
        let (Some((start, _)), Some(end)) = (&self.start, interim.or(self.stop.as_deref())) else {
            bail!("{NOT_STARTED}");
        };
        end.wait()?;
        end.since(&**start)
    }

    fn running_target(&self) -> Result<&Target> {
        match &self.start {
            None => bail!("{NOT_STARTED}"),
            Some((_, id)) if *id != self.target.queue().id() => {
                bail!("the timer started on another thread's per-thread stream: stop it on that thread")
            }
            Some(_) => Ok(&self.target),
        }
    }
}

const NOT_STARTED: &str = "the timer has not been started: call `start` first";

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut timer = f.debug_struct("Timer");
        timer.field("target", &self.target).field("started", &self.started()).field("stopped", &self.stopped()).finish()
    }
}
