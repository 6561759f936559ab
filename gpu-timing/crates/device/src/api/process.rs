//! What holds for the whole process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

static IS_OURS: AtomicBool = AtomicBool::new(false);
static ROUNDS: AtomicU64 = AtomicU64::new(0);

/// Says that the process runs benchmarks, one at a time, and nothing else.
pub fn claim() {
    IS_OURS.store(true, Ordering::Relaxed);
}

/// Whether a measurement may change what all threads share. In an application it may not.
pub fn is_ours() -> bool {
    IS_OURS.load(Ordering::Relaxed)
}

/// A device has finished a round of samples.
pub fn count_round() {
    ROUNDS.fetch_add(1, Ordering::Relaxed);
}

/// A worker reports when this moves, so that its supervisor can tell slow from hung.
pub fn rounds() -> u64 {
    ROUNDS.load(Ordering::Relaxed)
}

/// How long a thread that has been woken may take to launch, on a host whose cores are all busy.
pub(crate) const THREADS_TURN: Duration = Duration::from_millis(10);
/// A thread that goes on launching for this long after the last call is not working off the calls.
pub(crate) const LONGEST_BACKLOG: Duration = Duration::from_secs(3);

/// Does `task` on a thread of its own, and gives up on it after `time`. A persistent kernel makes some calls endless.
pub(crate) fn within<T: Send + 'static>(time: Duration, task: Box<dyn FnOnce() -> T + Send>) -> Option<T> {
    let (done, outcome) = std::sync::mpsc::sync_channel(1);
    std::thread::Builder::new().spawn(move || drop(done.send(task()))).ok()?;
    outcome.recv_timeout(time).ok()
}
