//! The device: its memory, what commands cost, and when they run.

pub mod clock;
pub mod memory;
mod span;
pub mod timeline;
pub mod work;
