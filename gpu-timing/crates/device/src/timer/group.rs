//! Stopwatches on several streams, queues or devices at once.

use std::time::Duration;

use base::{Result, bail};

use super::Timer;
use crate::api::Target;

/// One [`Timer`] for each of several targets, started and stopped together.
///
/// ```
/// # fn main() -> gpu_timing::Outcome {
/// use gpu_timing::{Host, Target, TimerGroup};
///
/// let mut timers = TimerGroup::new([Target::from(Host) /* , Target::from(&stream), ... */])?;
/// timers.start()?;
/// timers.stop()?;
/// println!("each: {:?}, longest: {:?}", timers.elapsed_each()?, timers.elapsed()?);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct TimerGroup(Vec<Timer>);

impl TimerGroup {
    /// A group that has not started.
    ///
    /// # Errors
    /// If there is no target, or as for [`Timer::new`].
    pub fn new(targets: impl IntoIterator<Item = impl Into<Target>>) -> Result<Self> {
        let timers = targets.into_iter().map(Timer::new).collect::<Result<Vec<_>>>()?;
        if timers.is_empty() {
            bail!("a timer group needs at least one target");
        }
        Ok(Self(timers))
    }

    /// Starts every timer, without waiting.
    ///
    /// # Errors
    /// As for [`Timer::start`].
    pub fn start(&mut self) -> Result<()> {
        self.reset();
        self.0.iter_mut().try_for_each(Timer::start)
    }

    /// Stops every timer, without waiting.
    ///
    /// # Errors
    /// As for [`Timer::stop`].
    pub fn stop(&mut self) -> Result<()> {
        self.0.iter_mut().try_for_each(Timer::stop)
    }

    /// Forgets every start and stop.
    pub fn reset(&mut self) {
        self.0.iter_mut().for_each(Timer::reset);
    }

    /// Whether every timer has started.
    #[must_use]
    pub fn started(&self) -> bool {
        self.0.iter().all(Timer::started)
    }

    /// Whether every timer has stopped.
    #[must_use]
    pub fn stopped(&self) -> bool {
        self.0.iter().all(Timer::stopped)
    }

    /// Whether every device has reached its stop.
    ///
    /// # Errors
    /// As for [`Timer::ready`].
    pub fn ready(&self) -> Result<bool> {
        self.0.iter().try_fold(true, |ready, timer| Ok(ready && timer.ready()?))
    }

    /// The longest of the times.
    ///
    /// # Errors
    /// As for [`Timer::elapsed`].
    pub fn elapsed(&self) -> Result<Duration> {
        Ok(self.elapsed_each()?.into_iter().fold(Duration::ZERO, Duration::max))
    }

    /// Each target's time, in the order in which they were given.
    ///
    /// # Errors
    /// As for [`Timer::elapsed`].
    pub fn elapsed_each(&self) -> Result<Vec<Duration>> {
        // Mark all before waiting for any, or the wait for one would count in the next one's time.
        let interim = self.0.iter().map(Timer::interim_mark).collect::<Result<Vec<_>>>()?;
        self.0.iter().zip(&interim).map(|(timer, mark)| timer.elapsed_until(mark.as_deref())).collect()
    }
}
