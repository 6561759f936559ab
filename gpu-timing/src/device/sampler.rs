//! What the measurement needs from a backend.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Command;
use crate::error::{Outcome, Result, bail};

/// The state that the last-level cache is put in before each cold sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// Flushed by reading, so the work finds none of its data and has nothing to write back.
    Clean,
    /// Flushed by writing, as nvbench does, so the work also pays for the write-back.
    Dirty,
    /// Not flushed.
    Warm,
}

/// How a backend's clock relates to the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Clock {
    /// The work runs on the calling thread, between two reads of the clock.
    Host,
    /// Events around the work read a steady amount too high, which can be measured and subtracted.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    Events,
    /// A profiler's records give the work's own times, and the events only hold it in place.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    Traced,
    /// Commands carry their own timestamps. Work that hands back none is timed by markers.
    #[cfg_attr(not(feature = "opencl"), allow(dead_code))]
    Commands,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Traits {
    pub clock: Clock,
    /// The step of the device's timer.
    pub tick_s: f64,
    /// What a gate's deadline gets on top of the host time that a round is expected to take.
    pub gate_slack: Duration,
}

#[cfg(feature = "harness")]
impl Traits {
    /// How far to either side the readings of one true time fall, on a few distinct steps. A GPU looks for a kernel's
    /// end about every 0.18 µs, and some launches take one or two looks more than others.
    pub fn blur_s(&self) -> f64 {
        if self.clock == Clock::Events { 0.3e-6 } else { 0.0 }
    }

    /// Smaller differences between readings may be the timer's own.
    pub fn jitter_s(&self) -> f64 {
        (8.0 * self.tick_s).max(2.0 * self.blur_s())
    }
}

/// The raw times of one round's samples, in order.
#[derive(Debug, Clone, Default)]
pub(crate) struct Round {
    pub times_s: Vec<f64>,
    /// The mean clock of the compute units over the round.
    pub clock_hz: Option<f64>,
    /// What each sample consisted of, if the clock is [`Clock::Traced`].
    pub activities: Vec<Vec<Activity>>,
}

/// One kernel, copy or memset.
#[derive(Debug, Clone)]
pub(crate) struct Activity {
    pub name: String,
    pub seconds: f64,
}

/// Which way a copy between the host and the device goes. Each has an engine of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    ToDevice,
    ToHost,
}

/// What a search for work on other streams found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) enum Strays {
    None,
    /// Some of the work runs on a stream that is not ordered between the timed stream's events.
    Running,
    /// The host waits for another stream inside the work.
    Awaited,
}

/// Work as a search for strays runs it.
#[cfg_attr(not(feature = "cuda"), allow(dead_code))]
pub(crate) trait Probe {
    /// Runs before each `call`, with nothing held back.
    fn prepare(&mut self) -> Outcome;
    fn call(&mut self) -> Outcome;
}

/// Work recorded once, to be launched again and again.
pub(crate) type Replay = Box<dyn FnMut() -> Result<()>>;

/// Takes samples on one queue. A round is `begin`, then `flush`, `start`, the work and `stop` for
/// each sample, then `end`.
pub(crate) trait Sampler {
    fn traits(&self) -> Traits;

    /// The host's time since some fixed moment.
    fn now(&self) -> Duration {
        static ORIGIN: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        ORIGIN.elapsed()
    }

    fn pause(&mut self, time: Duration) {
        std::thread::sleep(time);
    }

    /// Starts or stops taking times from a profiler's records, on a backend that has one.
    fn trace(&mut self, on: bool) -> Result<()> {
        let _ = on;
        Ok(())
    }

    /// Starts a round. With a `gate`, the device holds the round back until `end`, or for that long.
    fn begin(&mut self, gate: Option<Duration>) -> Result<()>;

    /// Whether the round was let go before `end`, or the device refused the gate.
    fn gate_lapsed(&mut self) -> bool {
        false
    }

    fn flush(&mut self, cache: Cache) -> Result<()>;

    /// Opens a sample. `has_commands` promises that `stop` will be given some.
    fn start(&mut self, has_commands: bool) -> Result<()>;

    fn stop(&mut self, commands: Vec<Command>) -> Result<()>;

    /// Opens the gate and waits for the round.
    fn end(&mut self) -> Result<Round>;

    /// Opens the gate and forgets the round, after an error or a panic.
    fn abandon(&mut self);

    /// Waits until the device is idle.
    fn finish(&mut self) -> Result<()>;

    /// Launches a kernel that does nothing.
    fn launch_empty(&mut self) -> Result<()> {
        Ok(())
    }

    /// Queues a copy that is just large enough to run on a copy engine.
    fn copy_a_little(&mut self, direction: Direction) -> Result<()> {
        let _ = direction;
        Ok(())
    }

    /// How long the kernel of `launch_empty` really runs.
    fn empty_kernel_s(&mut self) -> Result<f64> {
        Ok(0.0)
    }

    /// Looks for parts of `work` that run elsewhere. `gate` is `None` for work that blocks behind one.
    fn find_strays(&mut self, work: &mut dyn Probe, gate: Option<Duration>) -> Outcome<Strays> {
        let _ = (work, gate);
        Ok(Strays::None)
    }

    /// How many other processes have a context on the device.
    fn other_processes(&mut self) -> usize {
        0
    }

    /// Records `work` as a graph without running it.
    fn capture(&mut self, work: &mut dyn FnMut() -> Outcome) -> Outcome<Replay> {
        let _ = work;
        bail!("only CUDA has graphs")
    }

    /// Tells an attached profiler to start or stop collecting.
    fn set_profiler(&mut self, on: bool) -> Result<()> {
        let _ = on;
        Ok(())
    }
}
