//! What all parts share: errors, facts about devices and their timers, regions' records, tables and files.
//!
//! This is a part of [gpu-timing](https://docs.rs/gpu-timing), and has no API of its own. Depend on that crate.

// What users see is documented, which `.ci/docs` checks. The rest is `pub` only for the other parts.
#![allow(missing_docs)]

mod error;
pub mod few;
#[cfg(feature = "files")]
pub mod files;
mod info;
#[cfg(feature = "kernel-names")]
pub mod kernel_name;
mod make;
mod per_call;
pub mod record;
pub mod sorted;
#[cfg(feature = "suggestions")]
pub mod suggest;
#[cfg(feature = "tables")]
pub mod text;
pub mod timer_model;

pub use error::{Error, ErrorKind, Outcome, Result, lock};
pub use info::{Cache, Capability, DeviceInfo, DeviceKind, OccupancyLimit};

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
