//! The backend for one version of wgpu.

mod calibration;
mod discover;
#[cfg(feature = "harness")]
mod flush;
mod gpu;
mod handle;
mod link;
mod marks;
#[cfg(feature = "harness")]
mod outputs;
mod pool;
mod queue;
pub(crate) mod recorder;
#[cfg(feature = "harness")]
mod sampler;
mod stamps;
mod tools;

pub use self::handle::{Wgpu, features};
pub use super::wgpu;

const NAME: &str = "wgpu";
