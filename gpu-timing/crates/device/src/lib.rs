//! The backends. No other part calls a driver.
//!
//! [`api`] says what a backend provides, each backend is a folder, and [`backends`] is the one table of them.
//!
//! This is a part of [gpu-timing](https://docs.rs/gpu-timing), and has no API of its own. Depend on that crate.

// What users see is documented, which `.ci/docs` checks. The rest is `pub` only for the other parts.
#![allow(missing_docs)]
// The public traits are sealed by private supertraits. Users could call a `pub` one's items through a bound.
#![allow(private_bounds)]
#![cfg_attr(
    not(all(feature = "cuda", feature = "opencl", feature = "wgpu", feature = "sampling", feature = "regions")),
    allow(dead_code)
)]

pub mod api;
pub mod backends;
#[cfg(feature = "cuda")]
pub mod cuda;
mod host;
#[cfg(feature = "opencl")]
pub mod opencl;
pub mod ranges;
mod timer;
#[cfg(feature = "wgpu")]
pub mod wgpu;

pub use api::{Backend, Target};
pub use host::Host;
pub use timer::{Timer, TimerGroup};
