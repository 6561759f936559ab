//! A future that is a region.

use std::fmt::{self, Display};
use std::pin::Pin;
use std::task::{Context, Poll};

use device::Target;

/// A future whose region is entered for each poll, from `in_region!`.
#[must_use = "a future does nothing unless it is awaited or polled"]
pub struct InRegion<F> {
    /// First, so that regions that it holds close before its own does.
    future: F,
    task: Task,
}

/// The region of a future that is yet to be given.
pub struct Task(#[cfg(feature = "live")] Option<Box<super::live::Task>>);

impl Task {
    /// That of a region that is not being counted.
    #[inline]
    pub fn off() -> Self {
        cfg_select! {
            feature = "live" => Self(None),
            _ => Self(),
        }
    }

    /// With no target, it has that of the region around it.
    pub fn open(name: &'static str, on: Option<Target>, label: Option<&dyn Display>) -> Self {
        cfg_select! {
            feature = "live" => Self(Some(Box::new(super::live::Task::new(name, on, label)))),
            _ => Self(),
        }
    }

    /// Gives it its future.
    #[inline]
    pub fn around<F: IntoFuture>(self, future: F) -> InRegion<F::IntoFuture> {
        InRegion { future: future.into_future(), task: self }
    }
}

impl<F: Future> Future for InRegion<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        // SAFETY: the future is never moved, and this type has no `Drop` or `Unpin` of its own.
        let (future, task) = unsafe {
            let Self { future, task } = self.get_unchecked_mut();
            (Pin::new_unchecked(future), task)
        };
        #[cfg(feature = "live")]
        if let Some(task) = &mut task.0 {
            // It closes the call when the future is ready or panics.
            let mut region = super::guard::Region::of(task.enter());
            let polled = future.poll(context);
            if let Some(call) = region.call.take_if(|_| polled.is_pending()) {
                task.leave(call);
            }
            return polled;
        }
        future.poll(context)
    }
}

impl<F> fmt::Debug for InRegion<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InRegion").finish_non_exhaustive()
    }
}
