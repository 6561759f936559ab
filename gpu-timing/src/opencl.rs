//! Regions, as an OpenCL application calls them.

use device::opencl::{Trackable, tracked};
use opencl3::command_queue::CL_QUEUE_PROFILING_ENABLE;
use opencl3::types::cl_command_queue_properties;
use regions::guard;

/// Adds an OpenCL command's own time to the busy time of the innermost open region on this thread.
///
/// It takes an `&Event` or a [`&Command`](crate::Command), keeps a reference of its own, and never waits. Outside a
/// region it does nothing.
#[inline]
pub fn track(command: &impl Trackable) {
    guard::track(&|| tracked(command));
}

/// The properties to create an OpenCL queue with: `CL_QUEUE_PROFILING_ENABLE` while regions are on, and none otherwise.
///
/// A queue cannot gain profiling later, so start the [`Profile`](crate::Profile) before creating queues.
#[must_use]
pub fn queue_properties() -> cl_command_queue_properties {
    if guard::is_recording() { CL_QUEUE_PROFILING_ENABLE } else { 0 }
}
