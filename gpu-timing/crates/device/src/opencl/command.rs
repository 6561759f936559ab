//! A command, by its event: as work returns it, and as regions track it.

use base::Result;
use opencl3::event::{Event, retain_event};

use super::calls::failed;
use super::check::Check;
use super::event::{is_finished, raw_span, wait};
use crate::api::Timed;

/// One OpenCL command, by its event. It holds a reference of its own to the event.
///
/// It converts from opencl3's `Event`. Events of other bindings come in through
/// [`Command::from_raw_opencl_event`].
#[derive(Debug)]
pub struct Command(pub(super) opencl3::event::Event);

/// What `track` takes: opencl3's `Event`, or a [`Command`]. It is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be tracked",
    label = "give an OpenCL `&Event` or a `&Command`"
)]
pub trait Trackable: Retain {}

impl<T: Retain> Trackable for T {}

/// The crate's side of [`Trackable`].
pub(crate) trait Retain {
    fn retained(&self) -> Result<Command>;
}

impl<T: Retain> Retain for &T {
    fn retained(&self) -> Result<Command> {
        T::retained(self)
    }
}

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
        let (scale, (start, complete)) = (Check::of_command(&self.0)?.wait().scale.clone()?, raw_span(&self.0)?);
        Ok((scale.ns(start), scale.ns(complete)))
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

/// A reference of our own to a command, from which a region reads its time.
pub fn tracked(command: &impl Trackable) -> Result<Box<dyn Timed>> {
    let Command(event) = command.retained()?;
    Ok(Box::new(Tracked { check: Check::of_command(&event)?, event }))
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
