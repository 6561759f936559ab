//! What timed work hands back.

use std::any::Any;

use super::{Backend, Host};
use crate::error::{Result, error};

/// A command that work has handed back, for its backend's sampler.
pub struct Returned {
    command: Box<dyn Any>,
    /// Whether it runs only if we submit it.
    pub(crate) is_recorded: bool,
}

#[cfg_attr(not(all(feature = "opencl", feature = "__wgpu")), allow(dead_code))]
impl Returned {
    /// One that is on its queue already.
    pub(crate) fn queued(command: impl Any) -> Self {
        Self { command: Box::new(command), is_recorded: false }
    }

    pub(crate) fn recorded(command: impl Any) -> Self {
        Self { command: Box::new(command), is_recorded: true }
    }

    pub(crate) fn downcast<T: Any>(self) -> Result<T> {
        self.command
            .downcast()
            .map(|command| *command)
            .map_err(|_| error!("the work returned another backend's command"))
    }
}

/// One OpenCL command, by its event. It holds a reference of its own to the event.
///
/// It converts from opencl3's `Event`. Events of other bindings come in through
/// [`Command::from_raw_opencl_event`].
#[cfg(feature = "opencl")]
#[derive(Debug)]
pub struct Command(pub(super) opencl3::event::Event);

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
/// On wgpu it is a `CommandBuffer`, a `Vec` or an array of them, `()`, or what `submit` returns.
/// Elsewhere it is any value, which is dropped outside the timed span.
#[diagnostic::on_unimplemented(
    message = "work on this backend cannot return `{Self}`",
    label = "return OpenCL's event, wgpu's command buffer, a `Vec` of those, or `()`"
)]
pub trait WorkOutput<B: Backend>: Sealed<B> {}

impl<B: Backend, W: Sealed<B>> WorkOutput<B> for W {}

/// The crate's side of [`WorkOutput`].
pub(crate) trait Sealed<B>: Sized {
    /// Whether dropping the value could do work that must stay out of a timed span.
    fn has_costly_drop() -> bool {
        std::mem::needs_drop::<Self>()
    }

    /// Moves the value's commands into `commands`, and returns whatever is left to drop.
    fn split(self, commands: &mut Vec<Returned>) -> Option<Self> {
        let _ = commands;
        Some(self)
    }
}

impl<W> Sealed<Host> for W {}
