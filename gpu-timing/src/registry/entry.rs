//! One annotated function, and one call of it.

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
    /// Compiled axes come first, in the order of `Call::variant`.
    pub dimensions: fn() -> Vec<Dimension>,
    /// For each axis that the baseline names, a dimension that starts with its value.
    pub baseline: fn() -> Vec<Dimension>,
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
