//! What an application's code touches. It compiles with and without the `regions` feature.

use std::fmt::Display;
use std::marker::PhantomData;
use std::num::NonZeroU64;

pub use super::site::Site;
use crate::device::Target;

/// An open region, from [`region!`](crate::region). Dropping it closes the region.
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
        #[cfg(feature = "regions")]
        if let Some(call) = self.call {
            super::live::close(call);
        }
    }
}

/// Whether a profile or an attached profiler wants this thread's regions.
#[inline]
pub fn is_on() -> bool {
    cfg_select! {
        feature = "regions" => super::live::is_on(),
        _ => false,
    }
}

/// The guard of a region that is not being counted.
#[inline]
pub fn off() -> Region {
    Region::of(None)
}

/// Opens a region. With no target, it has that of the region around it.
#[inline]
#[cfg_attr(not(feature = "regions"), allow(unused_variables))]
pub fn open(name: &'static str, on: Option<Target>, label: Option<&dyn Display>) -> Region {
    cfg_select! {
        feature = "regions" => Region::of(super::live::open(name, &mut { on }, label)),
        _ => off(),
    }
}

/// A name that is made at run time, for as long as the process lives.
#[cfg_attr(not(feature = "regions"), allow(unused_variables))]
pub fn keep(name: &dyn Display) -> &'static str {
    cfg_select! {
        feature = "regions" => super::live::keep(name),
        _ => "",
    }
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

#[cfg(feature = "opencl")]
#[inline]
fn is_recording() -> bool {
    cfg_select! {
        feature = "regions" => super::live::is_recording(),
        _ => false,
    }
}

/// Adds an OpenCL command's own time to the busy time of the innermost open region on this thread.
///
/// It takes an `&Event` or a [`&Command`](crate::Command), keeps a reference of its own, and never waits. Outside a
/// region it does nothing.
#[cfg(feature = "opencl")]
#[inline]
#[cfg_attr(not(feature = "regions"), allow(unused_variables))]
pub fn track(command: &impl crate::Trackable) {
    #[cfg(feature = "regions")]
    if is_recording() {
        super::live::track(&|| command.retained()?.tracked());
    }
}

/// The properties to create an OpenCL queue with: `CL_QUEUE_PROFILING_ENABLE` while regions are on, and none otherwise.
///
/// A queue cannot gain profiling later, so start the [`Profile`](crate::Profile) before creating queues.
#[cfg(feature = "opencl")]
#[must_use]
pub fn queue_properties() -> opencl3::types::cl_command_queue_properties {
    if is_recording() { opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE } else { 0 }
}
