//! What an application's code touches. It compiles with and without the `regions` feature.

use std::fmt::Display;
use std::marker::PhantomData;
use std::num::NonZeroU64;

use device::Target;

use crate::live;
pub use crate::live::{is_on, is_recording, keep};
pub use crate::site::Site;

/// An open region, from `region!`. Dropping it closes the region.
///
/// It borrows nothing, and stays on the thread that opened it.
#[derive(Debug)]
#[must_use = "the region closes when this is dropped: bind it, as in `let _region = region!(...)`"]
pub struct Region {
    /// The call's number on its thread.
    pub(super) call: Option<NonZeroU64>,
    thread_bound: PhantomData<*const ()>,
}

impl Region {
    #[inline]
    pub(super) fn of(call: Option<NonZeroU64>) -> Self {
        Self { call, thread_bound: PhantomData }
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = self.call {
            live::close(call);
        }
    }
}

/// The guard of a region that is not being counted.
#[inline]
pub fn off() -> Region {
    Region::of(None)
}

/// Opens a region. With no target, it has that of the region around it.
#[inline]
pub fn open(name: &'static str, on: Option<Target>, label: Option<&dyn Display>) -> Region {
    Region::of(live::open(name, &mut { on }, label))
}

/// Borrows a target. As a method, it is found through any number of references and smart pointers.
#[diagnostic::on_unimplemented(
    message = "a region cannot be timed on `{Self}`",
    label = "give `on = ...` a CUDA stream, an OpenCL queue, a `Wgpu`, `Host` or a `Target`"
)]
pub trait BorrowedTarget {
    /// The target.
    fn to_region_target(&self) -> Target;
}

impl<T: ?Sized> BorrowedTarget for T
where
    for<'a> &'a T: Into<Target>,
{
    fn to_region_target(&self) -> Target {
        self.into()
    }
}

/// The second choice, for generic parameters that convert by value.
pub trait ClonedTarget {
    /// The target.
    fn to_region_target(&self) -> Target;
}

impl<T: Clone + Into<Target>> ClonedTarget for &T {
    fn to_region_target(&self) -> Target {
        T::clone(self).into()
    }
}

/// Adds a command's own time to the busy time of the innermost open region on this thread.
#[inline]
pub fn track(retain: &dyn Fn() -> base::Result<Box<dyn device::api::Timed>>) {
    if is_recording() {
        live::track(retain);
    }
}
