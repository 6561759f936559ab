//! The wgpu backend. wgpu's major versions have types of their own, so `backend.rs` is compiled once for each.

#![allow(clippy::duplicate_mod)]

#[cfg(feature = "wgpu-30")]
#[path = "."]
pub(crate) mod v30 {
    pub use ::wgpu30 as wgpu;

    #[path = "backend.rs"]
    pub mod backend;
}

#[cfg(feature = "wgpu-31")]
#[path = "."]
pub(crate) mod v31 {
    pub use ::wgpu31 as wgpu;

    #[path = "backend.rs"]
    pub mod backend;
}

/// The version that lists the devices. Both list them in one order.
#[cfg(feature = "harness")]
pub(super) type Newest = cfg_select! {
    feature = "wgpu-31" => v31::backend::Wgpu,
    _ => v30::backend::Wgpu,
};
