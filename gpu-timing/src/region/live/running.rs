//! Which session a thread's regions go to: the thread's own if it has one, and otherwise the process's.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::ledgers::Ledgers;
use super::session::Session;
use crate::error::{Result, bail, lock};

/// How many sessions there are, of either scope. While there is none, a region reads nothing else.
static ON: AtomicUsize = AtomicUsize::new(0);
static IN_PROCESS: Mutex<Option<Running>> = Mutex::new(None);
/// The id of the process's session, or [`OFF`].
static PROCESS_ID: AtomicU64 = AtomicU64::new(OFF);

thread_local! {
    /// If this thread has a session of its own, its id or [`OFF`].
    static THREAD_ID: Cell<Option<u64>> = const { Cell::new(None) };
}

/// In place of an id, when regions go to no session.
pub(super) const OFF: u64 = 0;

#[inline]
pub(crate) fn is_on() -> bool {
    ON.load(Ordering::Relaxed) != 0 && id() != OFF
}

/// The session that this thread's regions go to.
#[inline]
pub(super) fn id() -> u64 {
    THREAD_ID.get().unwrap_or_else(|| PROCESS_ID.load(Ordering::Relaxed))
}

pub(super) fn in_process() -> Option<Running> {
    lock(&IN_PROCESS).clone()
}

/// What a thread needs to join a session.
#[derive(Clone)]
pub(super) struct Running {
    pub session: Arc<Session>,
    pub ledgers: Arc<Ledgers>,
}

impl Running {
    pub fn new(session: Session) -> Self {
        Self { session: Arc::new(session), ledgers: Arc::default() }
    }
}

/// Whose regions a session takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Process,
    /// The calling thread's.
    Thread,
}

impl Scope {
    /// Sends the scope's regions to the session that has begun in it, by that one's id, or turns them [`OFF`].
    pub fn switch(self, id: u64) {
        match self {
            Self::Process => PROCESS_ID.store(id, Ordering::Relaxed),
            Self::Thread => THREAD_ID.set(Some(id)),
        }
    }

    fn begin(self, session: &Session) {
        self.switch(session.id);
        ON.fetch_add(1, Ordering::Relaxed);
    }

    /// Makes room for another session, once this one is switched off.
    pub fn end(self) {
        ON.fetch_sub(1, Ordering::Relaxed);
        match self {
            Self::Process => *lock(&IN_PROCESS) = None,
            Self::Thread => THREAD_ID.set(None),
        }
    }
}

/// `make` is called only if the process has no session.
pub(super) fn begin_in_process(make: impl FnOnce() -> Result<Session>) -> Result<Running> {
    let mut in_process = lock(&IN_PROCESS);
    if in_process.is_some() {
        bail!("a profile is already running, and a process has one at a time: share it, or finish it first");
    }
    let running = in_process.insert(Running::new(make()?));
    Scope::Process.begin(&running.session);
    Ok(running.clone())
}

/// Whether this thread has a session of its own, or started the process's.
pub(super) fn was_started_by_this_thread() -> bool {
    THREAD_ID.get().is_some()
        || in_process().is_some_and(|running| running.session.started_by == std::thread::current().id())
}

pub(super) fn begin_on_this_thread(session: &Session) {
    Scope::Thread.begin(session);
}
