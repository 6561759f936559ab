//! The host's monotonic clock, on whose scale the device's timeline lies.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// A sleep overshoots by up to about this much on an idle machine.
const SPIN_NS: u64 = 150_000;

pub fn now_ns() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

pub fn wait_until(end_ns: u64) {
    std::thread::sleep(Duration::from_nanos(end_ns.saturating_sub(now_ns() + SPIN_NS)));
    while now_ns() < end_ns {
        std::hint::spin_loop();
    }
}
