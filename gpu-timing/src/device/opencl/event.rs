//! Reads times from OpenCL events, and refuses those that cannot be right.

use std::time::Duration;

use opencl3::error_codes::{CL_PROFILING_INFO_NOT_AVAILABLE, ClError};
use opencl3::event::{CL_COMPLETE, Event, retain_event};

use super::check::Check;
use super::queue::NO_PROFILING;
use super::{OpenCl, failed};
use crate::device::Command;
use crate::device::command::{Retain, Returned, Sealed, Timed};
use crate::error::{Result, bail};

impl Command {
    /// Borrows a `cl_event` from ocl, another opencl3 or C code. The caller keeps its own reference.
    ///
    /// # Errors
    /// If the runtime refuses the event.
    ///
    /// # Safety
    /// `event` must be a valid `cl_event` during this call.
    pub unsafe fn from_raw_opencl_event<T>(event: *mut T) -> Result<Self> {
        // SAFETY: the caller promises a valid event.
        unsafe { retain_event(event.cast()) }.map_err(failed("clRetainEvent"))?;
        Ok(Self(Event::new(event.cast())))
    }

    /// When a finished command started and when it completed, children included, in nanoseconds.
    #[cfg(feature = "harness")]
    pub(super) fn span_ns(&self) -> Result<(u64, u64)> {
        let (scale, (start, complete)) = (Check::of_command(&self.0)?.wait().scale.clone()?, raw_span(&self.0)?);
        Ok((scale.ns(start), scale.ns(complete)))
    }

    /// The command as a region keeps it.
    pub(crate) fn tracked(self) -> Result<Box<dyn Timed>> {
        Ok(Box::new(Tracked { check: Check::of_command(&self.0)?, event: self.0 }))
    }
}

impl From<Event> for Command {
    fn from(event: Event) -> Self {
        Self(event)
    }
}

impl Retain for Event {
    fn retained(&self) -> Result<Command> {
        // SAFETY: an `Event` holds a valid event.
        unsafe { Command::from_raw_opencl_event(self.get()) }
    }
}

impl Retain for Command {
    fn retained(&self) -> Result<Command> {
        self.0.retained()
    }
}

/// A command that can be read once its device has been checked, and after its queue has gone.
struct Tracked {
    event: Event,
    check: &'static Check,
}

impl Timed for Tracked {
    fn busy_ns(&self) -> Result<Option<u64>> {
        let Some(verdict) = is_finished(&self.event)?.then(|| self.check.verdict_to_read_by()).flatten() else {
            return Ok(None);
        };
        let ((start, complete), scale) = (raw_span(&self.event)?, verdict.scale.clone()?);
        Ok(Some(scale.ns(complete) - scale.ns(start)))
    }

    fn wait(&self) {
        let _ = wait(&self.event);
        self.check.wait();
    }

    fn caution(&self) -> Option<&'static str> {
        self.check.verdict()?.caution.as_deref()
    }
}

pub(super) fn stamp(reading: Result<u64, ClError>) -> Result<u64> {
    match reading {
        Ok(0) => bail!("the OpenCL runtime gave a timestamp of zero, so it does not time this kind of command"),
        Err(ClError(CL_PROFILING_INFO_NOT_AVAILABLE)) => bail!("{NO_PROFILING}"),
        reading => reading.map_err(failed("clGetEventProfilingInfo")),
    }
}

/// When a finished command started and when it completed, in the driver's own unit.
pub(super) fn raw_span(event: &Event) -> Result<(u64, u64)> {
    let (end, start) = (raw_end(event)?, stamp(event.profiling_command_start())?);
    // OpenCL 1.2 has no COMPLETE, and some runtimes leave it zero on commands other than kernels.
    let complete = event.profiling_command_complete().unwrap_or(0).max(end);
    between(start, end)?;
    Ok((start, complete))
}

/// When a finished command ended, in the driver's own unit.
pub(super) fn raw_end(event: &Event) -> Result<u64> {
    // NVIDIA's runtime profiles an unfinished event as zero, with no error.
    if !is_finished(event)? {
        bail!("an OpenCL command had not finished when its queue had");
    }
    stamp(event.profiling_command_end())
}

pub(super) fn between(start_ns: u64, end_ns: u64) -> Result<Duration> {
    match end_ns.checked_sub(start_ns) {
        Some(ns) => Ok(Duration::from_nanos(ns)),
        None => bail!("the OpenCL runtime's timestamps run backward"),
    }
}

pub(super) fn is_finished(event: &Event) -> Result<bool> {
    match event.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
        status if status < 0 => bail!("an OpenCL command failed with {}", ClError(status)),
        status => Ok(status == CL_COMPLETE),
    }
}

pub(super) fn wait(event: &Event) -> Result<()> {
    event.wait().map_err(failed("clWaitForEvents"))
}

/// A sampler's mark, whose device has been checked already.
#[cfg(feature = "harness")]
impl crate::device::Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        is_finished(self)
    }

    fn wait(&self) -> Result<()> {
        wait(self)
    }

    fn since(&self, earlier: &dyn crate::device::Mark) -> Result<Duration> {
        let verdict = Check::of_command(self)?.wait();
        let scale = verdict.scale_of(verdict.kind()?)?;
        between(scale.ns(raw_end(earlier.downcast()?)?), scale.ns(raw_end(self)?))
    }
}

impl Sealed<OpenCl> for () {}

macro_rules! outputs {
    ($($type:ty => |$value:ident| $events:expr,)*) => {$(
        impl Sealed<OpenCl> for $type {
            fn has_costly_drop() -> bool {
                false
            }

            fn split(self, commands: &mut Vec<Returned>) -> Option<Self> {
                let $value = self;
                commands.extend($events.into_iter().map(Into::<Command>::into).map(Returned::queued));
                None
            }
        }
    )*};
}

outputs! {
    Event => |event| [event],
    Vec<Event> => |events| events,
    Command => |command| [command],
    Vec<Command> => |commands| commands,
}
