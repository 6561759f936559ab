//! What the threads of one recording share.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::{Thread, ThreadId};
use std::time::Instant;

use base::lock;
use device::api::TracerKind;

use super::budget::Budget;
use super::launches::Launches;
use super::log::Log;
use super::places::Places;
use super::tree::{RowId, Tree};

/// How regions are timed.
#[derive(Clone, Copy, Default)]
pub struct Method {
    pub budget: Option<f64>,
    pub tracer: Option<TracerKind>,
    /// Whether traced work that is in no region has a row.
    pub keeps_outside: bool,
    pub has_timeline: bool,
}

pub(super) struct Session {
    /// Never 0, and never used again.
    pub id: u64,
    pub started_by: ThreadId,
    pub began: Instant,
    /// How many resets there have been. A call counts only if it opens and is collected between the same two.
    pub epoch: AtomicU32,
    pub budget: Option<Budget>,
    pub has_timeline: bool,
    /// If a tracer times one backend's regions.
    pub launches: Option<Launches>,
    /// The first region that closed while another was open inside it, and that other.
    pub crossing: OnceLock<[RowId; 2]>,
    pub collector: OnceLock<Thread>,
    /// What to do if the process exits meanwhile.
    pub at_exit: OnceLock<Box<dyn Fn() + Send + Sync>>,
    tracks: AtomicU32,
    known: Mutex<Known>,
}

/// What a thread adds to when it meets something new.
#[derive(Default)]
pub(super) struct Known {
    pub tree: Tree,
    pub places: Places,
    /// Each is in use for as long as a thread holds a clone of its claim.
    pub logs: Vec<(Arc<Log>, Arc<()>)>,
}

impl Session {
    pub fn new(method: Method) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let began = Instant::now();
        Self {
            id: LAST_ID.fetch_add(1, Ordering::Relaxed) + 1,
            started_by: std::thread::current().id(),
            began,
            epoch: AtomicU32::new(0),
            budget: method.budget.map(|share| Budget::new(share, began)),
            has_timeline: method.has_timeline,
            launches: method.tracer.map(Launches::new),
            crossing: OnceLock::new(),
            collector: OnceLock::new(),
            at_exit: OnceLock::new(),
            tracks: AtomicU32::new(0),
            known: Mutex::default(),
        }
    }

    pub fn known(&self) -> MutexGuard<'_, Known> {
        lock(&self.known)
    }

    /// A log's position, the log, and the claim to it. That of a thread that has ended is used again.
    pub fn join(&self) -> (usize, Arc<Log>, Arc<()>) {
        let logs = &mut self.known().logs;
        let index = logs.iter().position(|(_, claim)| Arc::strong_count(claim) == 1).unwrap_or_else(|| {
            logs.push((Arc::new(Log::new(self.epoch.load(Ordering::Relaxed))), Arc::default()));
            logs.len() - 1
        });
        (index, logs[index].0.clone(), logs[index].1.clone())
    }

    /// The id of a new line of the timeline. It is never 0.
    pub fn new_track(&self) -> u32 {
        self.tracks.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn tracer(&self) -> Option<TracerKind> {
        self.launches.as_ref().map(|launches| launches.kind)
    }

    pub fn ns_at(&self, moment: Instant) -> i64 {
        moment.duration_since(self.began).as_nanos() as i64
    }
}
