//! What only some backends can do. The method asks for each, and says so when it has to do without.

use std::time::Duration;

use super::command::Returned;
use super::inspection::{Compilations, Inspection};
use super::sampler::Direction;
use crate::error::{Outcome, Result};

/// A backend overrides those that it has.
pub(crate) trait Abilities {
    fn launches(&mut self) -> Option<&mut dyn Launches> {
        None
    }

    fn submission(&mut self) -> Option<&mut dyn Submission> {
        None
    }

    fn tracing(&mut self) -> Option<&mut dyn Tracing> {
        None
    }

    fn graphs(&mut self) -> Option<&mut dyn Graphs> {
        None
    }

    fn stray_search(&mut self) -> Option<&mut dyn StraySearch> {
        None
    }

    fn sensors(&mut self) -> Option<&mut dyn Sensors> {
        None
    }

    fn profiler(&mut self) -> Option<&mut dyn Profiler> {
        None
    }

    fn inspection(&mut self) -> Option<&mut dyn Inspection> {
        None
    }

    fn compilations(&mut self) -> Option<&mut dyn Compilations> {
        None
    }
}

/// Known work of several kinds, by which the overhead of events is measured.
pub(crate) trait Launches {
    /// How long the sampler's empty kernel really runs.
    fn empty_kernel_s(&mut self) -> Result<f64>;

    /// The most that may be subtracted from a sample, where a series' own reading of the overhead can be held up.
    fn most_overhead_s(&self) -> Option<f64> {
        None
    }

    /// Whether the overhead moves by more than the timer's resolution in the time that a series takes.
    fn has_wandering_overhead(&self) -> bool {
        false
    }

    /// Launches an empty kernel that has large arguments.
    fn launch_bulky(&mut self) -> Result<()>;

    /// Queues a copy that is just large enough to run on a copy engine.
    fn copy_a_little(&mut self, direction: Direction) -> Result<()>;
}

/// A backend whose work records commands, which run only once they are submitted.
pub(crate) trait Submission {
    /// Submits what work has returned outside any sample.
    fn submit(&mut self, commands: Vec<Returned>) -> Result<()>;

    /// Submits the writes that the queue keeps for the next submission.
    fn submit_writes(&mut self);

    /// Whether the latest sample's work neither returned a command nor submitted one.
    fn was_idle(&self) -> bool;
}

pub(crate) trait Tracing {
    /// Starts or stops taking times from a profiler's records.
    fn trace(&mut self, on: bool) -> Result<()>;
}

/// Work recorded once, to be launched again and again.
pub(crate) type Replay = Box<dyn FnMut() -> Result<()>>;

pub(crate) trait Graphs {
    /// Records `work` as a graph without running it.
    fn capture(&mut self, work: &mut dyn FnMut() -> Outcome) -> Outcome<Replay>;
}

pub(crate) trait StraySearch {
    /// Looks for parts of `work` that run elsewhere. `gate` is `None` for work that blocks behind one.
    fn find_strays(&mut self, work: &mut dyn Probe, gate: Option<Duration>) -> Outcome<Strays>;
}

/// What a search for work on other streams found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strays {
    None,
    /// Some of the work runs on a stream that is not ordered between the timed stream's events.
    Running,
    /// The host waits for another stream inside the work.
    Awaited,
}

/// Work as a backend runs it by itself, to search for strays or to inspect it.
pub(crate) trait Probe {
    /// Runs before each `call`, with nothing held back.
    fn prepare(&mut self) -> Outcome;
    fn call(&mut self) -> Outcome;
}

/// Reads the joules that the device has used since some fixed moment. It may be slow, and move in steps.
pub(crate) type EnergyMeter = Box<dyn Fn() -> Option<f64> + Send>;

/// The state of the device. Its rounds have clocks too.
pub(crate) trait Sensors {
    /// How many other processes have a context on the device.
    fn other_processes(&mut self) -> usize;

    /// Whether the driver says that it has lowered the clock to save power.
    fn is_power_capped(&mut self) -> bool;

    /// The clock of the rested device, which the method keeps here from one measurement to the next.
    fn usual_clock_hz(&mut self) -> f64;

    fn set_usual_clock_hz(&mut self, clock_hz: f64);

    fn energy_meter(&mut self) -> Option<EnergyMeter>;
}

pub(crate) trait Profiler {
    /// Tells an attached profiler to start or stop collecting.
    fn set_profiler(&mut self, on: bool) -> Result<()>;
}
