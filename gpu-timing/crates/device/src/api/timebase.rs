//! What regions need from a device, beside the marks on its queues.

use std::time::Instant;

use base::{DeviceInfo, Error, Result};

use super::{Mark, Target};

/// The clock that all queues of one context stamp their marks by. It outlives those queues.
pub trait Timebase: Send + Sync {
    /// Equal for two timebases of a backend exactly when they are on one device.
    fn device(&self) -> usize;

    fn describe(&self) -> Result<DeviceInfo>;

    /// A generous estimate of what a pair of marks costs the application. Only the budget uses it.
    fn span_cost_ns(&self) -> f64;

    /// Runs `read`, which may call [`Mark::ns_after`], without disturbing other threads.
    fn reading(&self, read: &mut dyn FnMut()) {
        read();
    }

    /// A new queue that the application never sees.
    fn side_queue(&self) -> Result<Target>;

    /// For a device with no side queue, a new mark of its own that has been reached, and when it was queued.
    fn take_anchor(&self) -> Option<(Box<dyn Mark>, Instant)> {
        None
    }

    /// How far spans can be believed. It is found out once for each device.
    fn calibration(&self, may_wait: bool) -> Calibration;
}

/// What is known about a device's spans.
#[derive(Debug, Clone, PartialEq)]
pub enum Calibration {
    /// They stand as they are.
    Plain,
    /// Each reads this many nanoseconds too high.
    Overhead(f64),
    /// They can be shown, with this caution.
    Doubtful(Error),
    /// They are wrong, for this reason.
    Wrong(Error),
}
