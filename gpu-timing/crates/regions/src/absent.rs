//! What stands in for `live` without the `regions` feature. No region is ever on, and no profile ever runs.

use std::fmt::Display;
use std::num::NonZeroU64;

use device::Target;

#[inline]
pub fn is_on() -> bool {
    false
}
pub use is_on as is_recording;

#[inline]
pub fn open(_: &str, _: &mut Option<Target>, _: Option<&dyn Display>) -> Option<NonZeroU64> {
    None
}

#[inline]
pub fn close(_: NonZeroU64) {}

pub fn keep(_: &dyn Display) -> &'static str {
    ""
}

pub fn track<T>(_: T) {}
