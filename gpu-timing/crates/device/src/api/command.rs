//! What timed work hands back.

use std::any::{Any, TypeId};
use std::marker::PhantomData;

use base::{Result, error};

use super::Backend;

/// A command that work has handed back, for its backend's sampler.
pub struct Returned {
    command: Box<dyn Any>,
    /// Whether it runs only if we submit it.
    pub is_recorded: bool,
}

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

/// A command that times itself.
pub trait Timed: Send {
    /// How long it ran, or `None` if it has not finished.
    fn busy_ns(&self) -> Result<Option<u64>>;

    /// A failure shows in `busy_ns`.
    fn wait(&self);

    /// What a reader of its time should know, as a clause about its device.
    fn caution(&self) -> Option<&'static str> {
        None
    }
}

/// What the work given to `Bench::run` may return. It is sealed.
///
/// On OpenCL that is the command's `Event`, a `Vec<Event>`, the same as `Command`s, or `()`.
/// On wgpu it is a `CommandBuffer`, a `Vec` or an array of them, `()`, or what `submit` returns.
/// Elsewhere it is any value, which is dropped outside the timed span.
#[diagnostic::on_unimplemented(
    message = "work on this backend cannot return `{Self}`",
    label = "return the command's event or its command buffer, a `Vec` of those, or `()`"
)]
pub trait WorkOutput<B: Backend>: Output<B> {}

impl<B: Backend, W: Output<B>> WorkOutput<B> for W {}

/// The crate's side of [`WorkOutput`].
pub(crate) trait Output<B>: Sized {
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

/// Takes apart what work of type `W` returns, as [`WorkOutput`] has it.
pub trait Returns<W> {
    fn has_costly_drop(&self) -> bool;

    fn split(&self, output: W, commands: &mut Vec<Returned>) -> Option<W>;
}

impl<B: Backend, W: WorkOutput<B>> Returns<W> for PhantomData<B> {
    fn has_costly_drop(&self) -> bool {
        W::has_costly_drop()
    }

    fn split(&self, output: W, commands: &mut Vec<Returned>) -> Option<W> {
        output.split(commands)
    }
}

/// Moves the commands out of an `Option` of a type whose drop is not costly.
pub type Take = fn(&mut dyn Any, &mut Vec<Returned>);

pub(crate) fn take<B, W: Output<B> + 'static>(output: TypeId) -> Option<Take> {
    (output == TypeId::of::<W>()).then_some(|output, commands| {
        if let Some(output) = output.downcast_mut::<Option<W>>() {
            *output = output.take().and_then(|held| held.split(commands));
        }
    })
}
