//! What users of one version of wgpu see. It is compiled once for each.

mod regions;
mod timer;

pub use self::regions::{EncoderRegion, PassRegion};
pub use self::timer::{PassTimestamps, TimerExt};
use super::backend;
pub use super::backend::{Wgpu, features, wgpu};
