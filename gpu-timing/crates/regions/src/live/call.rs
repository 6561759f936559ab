//! One call of a region, and its marks on a device.

use base::{Error, Result};
use device::api::{Mark, Queue};

use super::totals::Outer;
use super::tree::RowId;

/// A call that is closing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Call {
    pub number: u64,
    pub row: RowId,
    pub epoch: u32,
    pub weight: u64,
    pub outer: Option<Outer>,
}

pub(super) enum Untimed {
    /// Too many spans are pending. The work still runs, so totals are scaled up for it.
    Crowded,
    Failed(Error),
}

impl From<Error> for Untimed {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The marks of an open region.
pub(super) struct Marks {
    pub start: Box<dyn Mark>,
    pub spare: Option<Box<dyn Mark>>,
    /// For a trace, the host's time just before `start` was queued.
    pub queued_ns: i64,
}

impl Marks {
    pub fn stop(self, queue: &dyn Queue, traced_around: u64) -> Result<Span> {
        Ok(Span { stop: queue.stamp(self.spare)?, start: self.start, queued_ns: self.queued_ns, traced_around })
    }
}

pub(super) struct Span {
    pub start: Box<dyn Mark>,
    pub stop: Box<dyn Mark>,
    pub queued_ns: i64,
    /// The nearest call around this one that has a slice on the same track, or 0.
    pub traced_around: u64,
}

impl Span {
    /// Where it lay on the device's clock, if that need not follow from when its region opened and closed.
    pub fn ticks_if_unordered(&self) -> Option<[u64; 2]> {
        Some([self.start.ticks_if_unordered()?, self.stop.ticks_if_unordered()?])
    }
}
