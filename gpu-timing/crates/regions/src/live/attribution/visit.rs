//! A call of a region, for as long as work that it launched may still arrive.
//!
//! The open region, each launch in it and each region inside it hold a [`Link`] to the call. So whoever lets go last
//! knows that all of the call's work has been seen.

use std::sync::{Arc, Mutex, PoisonError};

use base::lock;

use super::coverage::{Coverage, Interval};
use crate::live::launches::{OpenCall, ThreadId};

pub(super) struct Visit {
    pub call: OpenCall,
    /// Its thread, and how many regions were open around it. `None` for a launch that was in no region.
    pub place: Option<(ThreadId, usize)>,
    pub seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub work: Coverage,
    /// The spans of the regions inside it.
    pub inner: Coverage,
    pub device: usize,
    pub busy_ns: u64,
    /// Why some of its work has no times.
    pub loss: Option<&'static str>,
    /// Whether the call was counted. One that is open when its thread ends is not.
    pub is_closed: bool,
}

/// A visit and those around it on a thread. An async call has a link for each poll.
pub(super) struct Link {
    pub visit: Arc<Visit>,
    pub outer: Option<Arc<Link>>,
}

impl Visit {
    pub fn new(call: OpenCall, place: Option<(ThreadId, usize)>) -> Arc<Self> {
        Arc::new(Self { call, place, seen: Mutex::default() })
    }

    pub fn seen_mut(&mut self) -> &mut Seen {
        self.seen.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Link {
    /// From this visit outwards.
    pub fn visits(&self) -> impl Iterator<Item = &Visit> {
        std::iter::successors(Some(self), |link| link.outer.as_deref()).map(|link| &*link.visit)
    }

    /// Lets go, and gives `complete` each visit that nothing holds any more.
    pub fn release(self: Arc<Self>, complete: &mut dyn FnMut(Visit)) {
        let mut next = Some(self);
        while let Some(Self { visit, outer }) = next.and_then(Arc::into_inner) {
            let extent = lock(&visit.seen).work.extent();
            if let Some(([start_ns, end_ns], outer)) = extent.zip(outer.as_ref()) {
                lock(&outer.visit.seen).inner.add(Interval { start_ns, end_ns, launched_ns: start_ns });
            }
            if let Some(visit) = Arc::into_inner(visit) {
                complete(visit);
            }
            next = outer;
        }
    }
}
