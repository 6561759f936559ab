//! One state of a run, as a program reads it.

use base::DeviceInfo;
use results::{Measurement, Rank, StateId, Status, Value};

use crate::{Benchmark, Run, State};

/// What came of one state of a [`Run`]. It has a measurement, a failure or a reason why it was skipped.
#[derive(Debug, Clone, Copy)]
pub struct StateResult<'a> {
    benchmark: &'a str,
    device: &'a DeviceInfo,
    state: &'a State,
}

impl Run {
    /// Every state, in the order of the benchmarks.
    pub fn states(&self) -> impl Iterator<Item = StateResult<'_>> {
        self.benchmarks.iter().flat_map(|benchmark| self.states_of(benchmark))
    }

    fn states_of<'a>(&'a self, benchmark: &'a Benchmark) -> impl Iterator<Item = StateResult<'a>> {
        benchmark.states.iter().map(|state| {
            let device = &self.device(state.device).expect("a run lists the device of each state").info;
            StateResult { benchmark: &benchmark.name, device, state }
        })
    }
}

impl<'a> StateResult<'a> {
    /// Its benchmark and its values on the axes.
    #[must_use]
    pub fn id(&self) -> StateId {
        StateId::new(self.benchmark, self.device, self.state.point.clone())
    }

    /// The device that it ran on.
    #[must_use]
    pub fn device(&self) -> &'a DeviceInfo {
        self.device
    }

    /// Its times, unless it failed or was skipped.
    #[must_use]
    pub fn measurement(&self) -> Option<&'a Measurement> {
        self.state.report.measurement()
    }

    /// Why it failed, if it did.
    #[must_use]
    pub fn failure(&self) -> Option<&'a str> {
        if let Status::Failed(cause) = &self.state.report.status { Some(cause) } else { None }
    }

    /// Why it was skipped, if it was.
    #[must_use]
    pub fn skipped(&self) -> Option<&'a str> {
        if let Status::Skipped(reason) = &self.state.report.status { Some(reason) } else { None }
    }

    /// What the benchmark gave to `Bench::column` under this name.
    #[must_use]
    pub fn column(&self, name: &str) -> Option<&'a Value> {
        self.state.report.columns.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    /// Its place among the variants at its point, if the benchmark has a baseline.
    #[must_use]
    pub fn rank(&self) -> Option<Rank> {
        self.state.report.standing.as_ref().map(|standing| standing.rank)
    }
}
