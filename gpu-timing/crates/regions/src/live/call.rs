//! What a thread writes down about its regions.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::{Error, Result};
use device::api::{Mark, Queue, Timed};

use super::places::Place;
use super::split::Split;
use super::totals::Call;
use super::tree::RowId;

pub(super) enum Entry {
    /// A timed call, or one poll of it, has ended.
    Closed(Closed),
    /// A call that the budget passed over.
    Skipped(Call),
    /// A call that has no row in which to be timed, with the reason.
    Refused(RowId, &'static str),
    /// A timed call will not be polled again. It has this time on the host.
    Ended(Call, Duration, Arc<Split>),
    Tracked(Call, Result<Box<dyn Timed>>),
    /// A mark on a context's side queue, and the host's time before it was queued.
    Anchor(usize, Box<dyn Mark>, i64),
    /// The log has a new thread, with this track on the timeline and this name.
    Joined(u32, Option<String>),
}

pub(super) struct Closed {
    pub call: Call,
    pub times: [Instant; 2],
    /// The nearest call around it that has a slice on the thread's track, or 0.
    pub traced_around: u64,
    pub rest: Rest,
}

/// The commonest calls move few bytes, and allocate nothing that the collector's thread would have to free.
pub(super) enum Rest {
    OnHost,
    Traced,
    More(Box<More>),
}

pub(super) struct More {
    /// If this is one poll of a call.
    pub split: Option<Arc<Split>>,
    pub on: On,
}

/// Where a call's span comes from.
pub(super) enum On {
    Host,
    Tracer,
    Marks(Option<Place>, Result<Span, Untimed>),
}

pub(super) enum Untimed {
    /// Too many spans are pending, as this says. The work still runs, so totals are scaled up for it.
    Crowded(&'static str),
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
        let (stop, had_begun) = (queue.stamp(self.spare)?, self.start.is_behind());
        Ok(Span { stop, start: self.start, queued_ns: self.queued_ns, traced_around, had_begun })
    }
}

pub(super) struct Span {
    pub start: Box<dyn Mark>,
    pub stop: Box<dyn Mark>,
    pub queued_ns: i64,
    /// The nearest call around this one that has a slice on the same track, or 0.
    pub traced_around: u64,
    /// Whether the device had reached `start` when the region closed.
    pub had_begun: bool,
}

impl Span {
    /// Where it lay on the device's clock, if that need not follow from when its region opened and closed.
    pub fn ticks_if_unordered(&self) -> Option<[u64; 2]> {
        Some([self.start.ticks_if_unordered()?, self.stop.ticks_if_unordered()?])
    }
}
