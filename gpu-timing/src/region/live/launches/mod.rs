//! What the application's threads write down while a tracer runs: each launch, and the region that it was in.

pub(super) mod coverage;
pub(super) mod visit;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};

use self::visit::{Link, Visit};
use crate::device::tracer::TracerKind;
use crate::error::lock;

/// Seconds of launches at the highest rate. The log is emptied many times a second.
const MOST_ENTRIES: usize = 1 << 21;

pub(super) enum Entry {
    Launching {
        launch: u32,
        is_single: bool,
        origin: Origin,
    },
    Launched {
        launch: u32,
        position: u64,
        at_ns: i64,
    },
    /// A visit that its own thread was the last to let go of.
    Complete(Box<Visit>),
}

/// Where and when a launch was made.
pub(super) struct Origin {
    /// `None` outside any region.
    pub link: Option<Arc<Link>>,
    pub epoch: u32,
    /// Its thread's track on the timeline, or 0.
    pub track: u32,
    pub at_ns: i64,
    /// Whether a library's own thread made it for the thread that has the region.
    pub is_by_proxy: bool,
    /// Whether the profile had begun to finish, so that it is left out.
    pub is_late: bool,
}

/// A thread's innermost open region.
pub(super) type Innermost = Mutex<Option<Arc<Link>>>;

#[derive(Default)]
pub(super) struct Log {
    pub entries: Vec<Entry>,
    pub dropped: u64,
}

pub(super) struct Launches {
    pub kind: TracerKind,
    pub is_finishing: AtomicBool,
    log: Mutex<Log>,
    threads: Mutex<Vec<Weak<Innermost>>>,
}

impl Launches {
    pub fn new(kind: TracerKind) -> Self {
        Self { kind, is_finishing: AtomicBool::new(false), log: Mutex::default(), threads: Mutex::default() }
    }

    pub fn write(&self, entry: Entry) {
        let mut log = lock(&self.log);
        match log.entries.len() < MOST_ENTRIES {
            true => log.entries.push(entry),
            false => log.dropped += 1,
        }
    }

    /// Leaves `empty` in the log's place, so that the application's threads need not grow a new one.
    pub fn take(&self, empty: Vec<Entry>) -> Log {
        std::mem::replace(&mut *lock(&self.log), Log { entries: empty, dropped: 0 })
    }

    /// Hands on a visit whose work has all been seen. A host region that launched nothing has no more to tell.
    pub fn complete(&self, mut visit: Visit) {
        if visit.is_on_device || visit.seen_mut().work.extent().is_some() {
            self.write(Entry::Complete(Box::new(visit)));
        }
    }

    pub fn add_thread(&self) -> Arc<Innermost> {
        let (innermost, mut threads) = (Arc::default(), lock(&self.threads));
        threads.retain(|thread| thread.strong_count() > 0);
        threads.push(Arc::downgrade(&innermost));
        innermost
    }

    /// The innermost open region, if just one thread has any.
    pub fn only_open_region(&self) -> Option<Arc<Link>> {
        let threads = lock(&self.threads);
        let mut open = threads.iter().filter_map(Weak::upgrade).filter(|thread| lock(thread).is_some());
        let only = open.next().filter(|_| open.next().is_none())?;
        lock(&only).clone()
    }
}
