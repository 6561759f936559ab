//! Reads times from OpenCL events, and refuses those that cannot be right.

use std::time::Duration;

use opencl3::error_codes::{CL_PROFILING_INFO_NOT_AVAILABLE, ClError};
use opencl3::event::{CL_COMPLETE, Event, retain_event};

use super::queue::NO_PROFILING;
use super::{OpenCl, failed};
use crate::device::command::{Retain, Sealed, Timed};
use crate::device::{Command, Mark};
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
    pub(super) fn span_ns(&self) -> Result<(u64, u64)> {
        let (end, start) = (end_ns(&self.0)?, stamp(self.0.profiling_command_start())?);
        // OpenCL 1.2 has no COMPLETE, and some runtimes leave it zero on commands other than kernels.
        let complete = self.0.profiling_command_complete().unwrap_or(0).max(end);
        between(start, end)?;
        Ok((start, complete))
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

impl Timed for Command {
    fn busy_ns(&self) -> Result<Option<u64>> {
        if self.0.command_queue().map_err(failed("clGetEventInfo"))?.is_null() {
            bail!("a user event was tracked, and only commands have a time");
        }
        self.0.is_reached()?.then(|| self.span_ns().map(|(start, complete)| complete - start)).transpose()
    }

    fn wait(&self) {
        // A user event has no queue and no time, and may never be set.
        if self.0.command_queue().is_ok_and(|queue| !queue.is_null()) {
            let _ = self.0.wait();
        }
    }
}

fn stamp(reading: Result<u64, ClError>) -> Result<u64> {
    match reading {
        Ok(0) => bail!("the OpenCL runtime gave a timestamp of zero, so it does not time this kind of command"),
        Err(ClError(CL_PROFILING_INFO_NOT_AVAILABLE)) => bail!("{NO_PROFILING}"),
        reading => reading.map_err(failed("clGetEventProfilingInfo")),
    }
}

pub(super) fn end_ns(event: &Event) -> Result<u64> {
    // NVIDIA's runtime profiles an unfinished event as zero, with no error.
    if !event.is_reached()? {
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

impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        match self.command_execution_status().map_err(failed("clGetEventInfo"))?.0 {
            status if status < 0 => bail!("an OpenCL command failed with {}", ClError(status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        Event::wait(self).map_err(failed("clWaitForEvents"))
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        between(end_ns(earlier.downcast()?)?, end_ns(self)?)
    }

    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        let end = |event: &Self| stamp(event.profiling_command_end());
        self.is_reached()?.then(|| Ok(end(self)?.wrapping_sub(end(other.downcast()?)?) as i64)).transpose()
    }
}

impl Sealed<OpenCl> for () {}

macro_rules! outputs {
    ($($type:ty => |$value:ident| $events:expr,)*) => {$(
        impl Sealed<OpenCl> for $type {
            fn has_costly_drop() -> bool {
                false
            }

            fn split(self, commands: &mut Vec<Command>) -> Option<Self> {
                let $value = self;
                commands.extend($events.into_iter().map(Into::<Command>::into));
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
