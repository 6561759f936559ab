//! What a device's timer is like. The backend supplies it, the method works by it, and the result file records it.

use serde::{Deserialize, Serialize};

use crate::DeviceKind;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimerModel {
    /// The timer's step.
    pub tick_s: f64,
    /// How far to either side the readings of one true time fall. Where it is above zero, medians are interpolated.
    pub blur_s: f64,
    /// The finest difference that is worth sampling for.
    pub resolution_s: f64,
    /// What a sample of an empty kernel reads above the kernel's time. Each series measures its own, in its own shape.
    pub overhead_s: f64,
    /// The most samples that can be queued at once without disturbing each other.
    pub round_depth: usize,
    /// The longest that a stream takes to go from one engine to another.
    pub handover_s: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Fetch>,
    pub between_processes: ProcessNoise,
}

/// A GPU holds only so many bytes of commands. With more queued, it fetches some while a sample is being timed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fetch {
    /// This many launches with large arguments are too many.
    pub launches: usize,
    /// What that adds to a reading.
    pub stall_s: f64,
}

/// How far one process's time may lie from another's when nothing has changed. One process cannot measure that, so
/// these are starting guesses, from the repeated runs in docs/figures/comparison.md.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessNoise {
    /// The standard deviation of the steadiest work, as a share of its time.
    pub share: f64,
    /// The difference that launch latency alone can make. On the host, it is the alignment of the code.
    pub floor_s: f64,
    /// The same for short work, which is a few trips to memory: where its buffers lie can add one.
    pub short_floor_s: f64,
    /// The same for short work that no gate holds back, which runs at the host's pace.
    pub ungated_floor_s: f64,
    /// Work up to this long is short. From twice as long, it hides those latencies.
    pub short_s: f64,
    /// Samples scatter by this much whatever the work, which says nothing about other processes.
    pub scatter_s: f64,
}

impl ProcessNoise {
    pub const HOST: Self =
        Self { share: 0.005, floor_s: 1e-9, short_floor_s: 1e-9, ungated_floor_s: 1e-9, short_s: 5e-6, scatter_s: 0.0 };

    /// For work that is launched on a device of this kind.
    pub fn guess(kind: DeviceKind) -> Self {
        let (share, scatter_s) = if kind == DeviceKind::Cpu { (Self::HOST.share, 0.0) } else { (0.0025, 1e-6) };
        Self { share, floor_s: 0.3e-6, short_floor_s: 1e-6, ungated_floor_s: 2.5e-6, short_s: 5e-6, scatter_s }
    }
}

impl TimerModel {
    /// For timestamps that are right to a tick, and that queued work does not disturb.
    pub fn exact(tick_s: f64, between_processes: ProcessNoise) -> Self {
        Self { tick_s, resolution_s: tick_s, round_depth: 32, between_processes, ..Self::default() }
    }

    /// The narrowest that an interval can be. Interpolation sees between a coarse timer's steps.
    pub fn grain_s(&self) -> f64 {
        if self.blur_s > 0.0 { self.tick_s.min(self.resolution_s / 2.0) } else { self.tick_s }
    }

    /// Smaller differences between readings may be the timer's own.
    pub fn jitter_s(&self) -> f64 {
        (8.0 * self.grain_s()).max(2.0 * self.blur_s)
    }
}
