//! The backend for one version of wgpu.

mod calibration;
mod discover;
mod flush;
mod gpu;
mod handle;
mod link;
mod marks;
mod outputs;
mod pool;
mod queue;
pub mod recorder;
mod sampler;
mod stamps;
mod timer;
mod tools;

pub use self::handle::{Wgpu, features};
pub(crate) use self::outputs::take;
pub use self::timer::{PassTimestamps, TimerExt};
pub use super::wgpu;
use crate::wgpu::{ENTRY, NAME};

#[allow(dead_code, reason = "only the newest version lists the devices")]
pub(crate) fn discover() -> crate::api::Discovery {
    discover::FOUND.1.clone()
}
