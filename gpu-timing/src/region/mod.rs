//! Regions: their opening and closing, their pending timestamps, and their totals.

pub(crate) mod guard;
#[cfg(feature = "regions")]
pub(crate) mod live;
mod macros;
pub(crate) mod record;
mod site;

pub use guard::Region;
#[cfg(feature = "opencl")]
pub use guard::{queue_properties, track};
pub use macros::gpu_region;
