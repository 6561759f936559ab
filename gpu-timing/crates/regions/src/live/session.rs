//! What the threads of one recording share.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::Instant;

use device::api::tracer::TracerKind;

use super::budget::Budget;
use super::launches::Launches;
use super::places::Places;
use super::trace::Trace;
use super::tree::{RowId, Tree};

pub(super) struct Session {
    /// Never 0, and never used again.
    pub id: u64,
    pub started_by: ThreadId,
    pub began: Instant,
    /// How many resets there have been. A call counts only if it opens and is collected between the same two.
    pub epoch: AtomicU32,
    pub epoch_began: Mutex<Instant>,
    pub budget: Option<Budget>,
    pub trace: Option<Trace>,
    /// If a tracer times one backend's regions.
    pub launches: Option<Launches>,
    /// The first region that closed while another was open inside it, and that other.
    pub crossing: OnceLock<[RowId; 2]>,
    pub tree: Mutex<Tree>,
    pub places: Mutex<Places>,
}

impl Session {
    pub fn new(budget: Option<f64>, tracer: Option<TracerKind>, trace: Option<Trace>) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let began = Instant::now();
        Self {
            id: LAST_ID.fetch_add(1, Ordering::Relaxed) + 1,
            started_by: std::thread::current().id(),
            began,
            epoch: AtomicU32::new(0),
            epoch_began: Mutex::new(began),
            budget: budget.map(|share| Budget::new(share, began)),
            trace,
            launches: tracer.map(Launches::new),
            crossing: OnceLock::new(),
            tree: Mutex::default(),
            places: Mutex::default(),
        }
    }

    pub fn tracer(&self) -> Option<TracerKind> {
        self.launches.as_ref().map(|launches| launches.kind)
    }

    pub fn ns_at(&self, moment: Instant) -> i64 {
        moment.duration_since(self.began).as_nanos() as i64
    }
}
