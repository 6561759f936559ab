//! What timed work hands back.

use super::{Backend, Host};
use crate::error::Result;

/// One OpenCL command, by its event. It holds a reference of its own to the event.
///
/// It converts from opencl3's `Event`. Events of other bindings come in through
/// [`Command::from_raw_opencl_event`].
#[derive(Debug)]
pub struct Command(#[cfg(feature = "opencl")] pub(super) opencl3::event::Event);

/// What [`track`](crate::track) takes: opencl3's `Event`, or a [`Command`]. It is sealed.
#[cfg(feature = "opencl")]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be tracked",
    label = "give an OpenCL `&Event` or a `&Command`"
)]
pub trait Trackable: Retain {}

#[cfg(feature = "opencl")]
impl<T: Retain> Trackable for T {}

/// The crate's side of [`Trackable`].
#[cfg(feature = "opencl")]
pub(crate) trait Retain {
    fn retained(&self) -> Result<Command>;
}

#[cfg(feature = "opencl")]
impl<T: Retain> Retain for &T {
    fn retained(&self) -> Result<Command> {
        T::retained(self)
    }
}

/// A command that times itself.
pub(crate) trait Timed: Send {
    /// How long it ran, or `None` if it has not finished.
    fn busy_ns(&self) -> Result<Option<u64>>;

    /// A failure shows in `busy_ns`.
    fn wait(&self);

    /// What a reader of its time should know, as a clause about its device.
    fn caution(&self) -> Option<&'static str> {
        None
    }
}

/// What the work given to [`Bench::run`](crate::Bench::run) may return. It is sealed.
///
/// On OpenCL that is the command's `Event`, a `Vec<Event>`, the same as [`Command`]s, or `()`.
/// Elsewhere it is any value, which is dropped outside the timed span.
#[diagnostic::on_unimplemented(
    message = "OpenCL work cannot return `{Self}`",
    label = "return `Ok(event)`, `Ok(vec![first, last])` or `Ok(())`"
)]
pub trait WorkOutput<B: Backend>: Sealed<B> {}

impl<B: Backend, W: Sealed<B>> WorkOutput<B> for W {}

/// The crate's side of [`WorkOutput`].
pub(crate) trait Sealed<B>: Sized {
    /// Whether dropping the value could do work that must stay out of a timed span.
    fn has_costly_drop() -> bool {
        std::mem::needs_drop::<Self>()
    }

    /// Moves the value's events into `commands`, and returns whatever is left to drop.
    fn split(self, commands: &mut Vec<Command>) -> Option<Self> {
        let _ = commands;
        Some(self)
    }
}

impl<W> Sealed<Host> for W {}
