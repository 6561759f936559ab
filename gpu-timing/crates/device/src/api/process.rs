//! What holds for the whole process.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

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
