//! One annotated function, and one call of it.

use std::hint::black_box;

use super::Dimension;
use crate::device::Capability;
use crate::error::Result;
use crate::measure::{Finished, Mode};
use crate::results::{Coordinate, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Kind {
    Benchmark,
    Test,
}

pub struct Entry {
    pub kind: Kind,
    pub name: &'static str,
    pub module: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub backend: &'static str,
    pub tags: &'static [&'static str],
    pub requires: &'static [Capability],
    /// Whether it is left out of a run that selects nothing.
    pub on_request: bool,
    /// Compiled axes come first, in the order of [`Call::variant`].
    pub dimensions: fn() -> Vec<Dimension>,
    pub configure: fn(&mut Settings),
    pub is_optimised: fn() -> bool,
    pub run: fn(&mut Call) -> Result<()>,
}

inventory::collect!(Entry);

impl Entry {
    /// A benchmark's name, or a test's path within its crate.
    pub(crate) fn full_name(&self) -> String {
        match (self.kind, self.module.split_once("::")) {
            (Kind::Test, Some((_, modules))) => format!("{modules}::{}", self.name),
            _ => self.name.to_owned(),
        }
    }
}

/// One state, on its way through the generated code.
pub struct Call {
    pub(crate) device_index: usize,
    pub(crate) point: Vec<Coordinate>,
    pub(crate) variant: usize,
    pub(crate) mode: Mode,
    pub(crate) settings: Settings,
    pub(crate) is_optimised: bool,
    pub(crate) finished: Option<Finished>,
    /// Whether the device can take no more work in this process.
    pub(crate) poisoned: bool,
}

impl Call {
    /// Which combination of the compiled axes to call. The last axis changes fastest.
    #[must_use]
    pub fn variant(&self) -> usize {
        self.variant
    }
}

/// Whether the crate that defines `T` is optimised, which no `cfg` tells.
///
/// A generic function is compiled with the crate that uses it. Any optimisation turns this one's
/// recursion into a loop, and the stack then does not grow.
pub fn is_optimised<T>(_: T) -> bool {
    #[inline(never)]
    fn stack_address() -> usize {
        let local = 0u8;
        black_box(&raw const local).addr()
    }

    #[inline(never)]
    #[allow(clippy::extra_unused_type_parameters)]
    fn descend<T>(depth: u32) -> usize {
        if depth == 0 { stack_address() } else { descend::<T>(depth - 1) }
    }

    descend::<T>(black_box(0)).abs_diff(descend::<T>(black_box(64))) < 256
}
