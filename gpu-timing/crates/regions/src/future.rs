//! A future that is a region.

use std::fmt::{self, Display};
use std::pin::Pin;
use std::task::{Context, Poll};

use device::Target;

#[cfg(feature = "live")]
use crate::guard::Region;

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

    /// Enters it by hand, until the result is dropped, which ends the call, or is given to [`leave`](Self::leave).
    #[cfg(feature = "live")]
    pub fn enter(&mut self) -> Region {
        Region::of(self.0.as_mut().and_then(|task| task.enter()))
    }

    /// Sets the call aside. With `counts_wait`, the time until it is entered again is in its host time.
    #[cfg(feature = "live")]
    pub fn leave(&mut self, mut entered: Region, counts_wait: bool) {
        if let Some((task, call)) = self.0.as_mut().zip(entered.call.take()) {
            task.leave(call, counts_wait);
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
        if task.0.is_some() {
            // It closes the call when the future is ready or panics.
            let region = task.enter();
            let polled = future.poll(context);
            if polled.is_pending() {
                task.leave(region, false);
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
