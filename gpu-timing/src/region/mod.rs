//! Regions: their opening and closing, their pending timestamps, and their totals.

pub(crate) mod encoder;
pub(crate) mod future;
pub(crate) mod guard;
#[cfg(feature = "tracing")]
mod layer;
#[cfg(feature = "regions")]
pub(crate) mod live;
mod macros;
pub(crate) mod record;
mod site;

pub use future::InRegion;
pub use guard::Region;
#[cfg(feature = "opencl")]
pub use guard::{queue_properties, track};
#[cfg(feature = "tracing")]
pub use layer::RegionLayer;
pub use macros::gpu_region;
