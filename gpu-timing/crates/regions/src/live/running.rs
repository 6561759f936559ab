//! Which session a thread's regions go to: the thread's own if it has one, and otherwise the process's.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use base::{Result, bail};
use device::ranges;
use spin::mutex::SpinMutex;
use spin::relax::Yield;

use super::session::Session;

/// How many sessions there are, of either scope, and the two flags below. While it is 0, a region reads nothing else.
static ON: AtomicUsize = AtomicUsize::new(MAY_HAVE_PROFILER);
/// It is set until the first region has looked for a profiler.
const MAY_HAVE_PROFILER: usize = 1 << (usize::BITS - 1);
const HAS_PROFILER: usize = MAY_HAVE_PROFILER >> 1;
/// Not a `Mutex`, since a forked child must be able to unlock it.
static IN_PROCESS: SpinMutex<Option<Arc<Session>>, Yield> = SpinMutex::new(None);
/// The id of the process's session, or [`OFF`].
static PROCESS_ID: AtomicU64 = AtomicU64::new(OFF);

thread_local! {
    /// If this thread has a session of its own, its id or [`OFF`].
    static THREAD_ID: Cell<Option<u64>> = const { Cell::new(None) };
}

/// In place of an id, when regions go to no session.
pub(super) const OFF: u64 = 0;

/// Whether anything wants this thread's regions.
#[inline]
pub fn is_on() -> bool {
    let on = ON.load(Ordering::Relaxed);
    on != 0 && (on >= HAS_PROFILER && look_for_profiler() || id() != OFF)
}

#[cold]
fn look_for_profiler() -> bool {
    if ON.load(Ordering::Acquire) & MAY_HAVE_PROFILER != 0 {
        ON.fetch_or(if ranges::are_wanted() { HAS_PROFILER } else { 0 }, Ordering::Relaxed);
        ON.fetch_and(!MAY_HAVE_PROFILER, Ordering::Release);
    }
    has_profiler()
}

/// Whether a profiler such as Nsight is attached, once [`is_on`] has been called.
#[inline]
pub(super) fn has_profiler() -> bool {
    ON.load(Ordering::Relaxed) & HAS_PROFILER != 0
}

/// Whether a session takes this thread's regions.
#[inline]
pub fn is_recording() -> bool {
    ON.load(Ordering::Relaxed) != 0 && id() != OFF
}

/// The session that this thread's regions go to.
#[inline]
pub(super) fn id() -> u64 {
    THREAD_ID.get().unwrap_or_else(|| PROCESS_ID.load(Ordering::Relaxed))
}

pub(super) fn in_process() -> Option<Arc<Session>> {
    IN_PROCESS.lock().clone()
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
            Self::Process => *IN_PROCESS.lock() = None,
            Self::Thread => THREAD_ID.set(None),
        }
    }
}

/// `make` is called only if the process has no session.
pub(super) fn begin_in_process<T>(make: impl FnOnce() -> Result<(Arc<Session>, T)>) -> Result<(Arc<Session>, T)> {
    let mut in_process = IN_PROCESS.lock();
    if in_process.is_some() {
        bail!("a profile is already running, and a process has one at a time: share it, or finish it first");
    }
    let (session, more) = make()?;
    Scope::Process.begin(in_process.insert(session.clone()));
    Ok((session, more))
}

/// Turns the process's session off in a forked child, and leaves its memory alone. Returns its id.
///
/// # Safety
/// The process must have no other thread.
#[cfg(unix)]
pub(super) unsafe fn forget_in_process() -> Option<u64> {
    // SAFETY: a thread that held the lock is gone, and it never forks while it does.
    unsafe { IN_PROCESS.force_unlock() };
    let session = std::mem::ManuallyDrop::new(IN_PROCESS.lock().take()?);
    Scope::Process.switch(OFF);
    ON.fetch_sub(1, Ordering::Relaxed);
    Some(session.id)
}

/// Whether this thread has a session of its own, or started the process's.
pub(super) fn was_started_by_this_thread() -> bool {
    THREAD_ID.get().is_some() || in_process().is_some_and(|session| session.started_by == std::thread::current().id())
}

pub(super) fn begin_on_this_thread(session: &Session) {
    Scope::Thread.begin(session);
}
