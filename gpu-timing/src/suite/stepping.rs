//! Steps through a plan's states, and adds each one's report to a run.

use std::collections::HashSet;
use std::ops::ControlFlow;

use base::Result;
use measure::Mode;
use report::{Gate, Run, Shard, State};
use results::{Coordinate, Status};

use super::against::PairedRun;
use super::contest::{self, Remeasurer};
use super::executor::{Executor, Job};
use super::plan::{self, Sweep};
use super::{Observer, devices};

/// How many processes measure each state.
#[derive(Clone, Copy)]
pub(crate) struct Repeats<'a> {
    pub count: usize,
    /// States that look slower than in these runs get more.
    pub baseline: Option<&'a [Run]>,
    /// Whether states get more if their processes disagree too much for a later comparison.
    pub settles: bool,
}

impl Repeats<'_> {
    pub const NONE: Self = Self { count: 1, baseline: None, settles: false };
}

pub(crate) struct Stepper<'a, 'g> {
    /// Its first benchmarks are the selections', in order. The states that it has already are not measured again.
    pub run: &'a mut Run,
    /// With this, every state is measured in two builds.
    pub paired: Option<&'a mut PairedRun<'g>>,
    pub repeats: Repeats<'a>,
    pub(super) executor: &'a mut dyn Executor,
    shard: Shard,
    pub(super) gate: &'a Gate,
    /// How many states the plan has in all shards, and how many of them have been passed.
    planned: usize,
    passed: usize,
}

impl<'a> Stepper<'a, '_> {
    /// The gate's threshold is also the smallest difference between variants that matters.
    pub fn new(run: &'a mut Run, sweeps: &[Sweep], executor: &'a mut dyn Executor, gate: &'a Gate) -> Self {
        let shard = run.meta.as_ref().and_then(|meta| meta.shard).unwrap_or(Shard { index: 1, count: 1 });
        let planned = sweeps.iter().map(|sweep| plan::count(&sweep.definition.dimensions)).sum();
        Self { run, paired: None, repeats: Repeats::NONE, executor, shard, gate, planned, passed: 0 }
    }

    /// How many states this shard has, times their repeats.
    pub fn total(&self) -> usize {
        self.planned.saturating_sub(self.shard.index - 1).div_ceil(self.shard.count) * self.repeats.count
    }

    /// Takes the plan's next sweep. `Break` if the run was cancelled.
    pub fn measure(&mut self, sweep: &Sweep, observer: &mut dyn Observer) -> Result<ControlFlow<()>> {
        let flow = self.measure_states(sweep, observer)?;
        // A shard has only some of the variants at a point, and would name the wrong one the fastest.
        if flow.is_break() || sweep.definition.baseline.is_empty() || self.shard.count > 1 {
            return Ok(flow);
        }
        self.rank(sweep, observer)
    }

    /// Measures every state once, so that [`Stepper::measure`] will find only the ranking left to do.
    pub(super) fn measure_all(&mut self, sweeps: &[Sweep], observer: &mut dyn Observer) -> Result<ControlFlow<()>> {
        for sweep in sweeps {
            if self.measure_states(sweep, observer)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.passed = 0;
        Ok(ControlFlow::Continue(()))
    }

    fn measure_states(&mut self, sweep: &Sweep, observer: &mut dyn Observer) -> Result<ControlFlow<()>> {
        let Shard { index, count } = self.shard;
        let earlier =
            self.run.benchmarks[sweep.selection].states.iter().filter(|state| state.device == sweep.device.id);
        let done: HashSet<_> = earlier.map(|state| sweep.id(state.point.clone())).collect();
        for point in plan::points(&sweep.definition.dimensions) {
            let (id, ordinal) = (sweep.id(point), self.passed);
            self.passed += 1;
            if ordinal % count == index - 1 && !done.contains(&id) {
                observer.starting(&id, ordinal / count, self.total());
                if self.state(sweep, id.point, observer)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn state(&mut self, sweep: &Sweep, point: Vec<Coordinate>, observer: &mut dyn Observer) -> Result<ControlFlow<()>> {
        let poll = &mut || observer.poll(self.run);
        if poll().is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let report = match (devices::lacking(sweep.device, sweep.definition.requires), &mut self.paired) {
            (Some((_, reason)), _) => Some(Status::Skipped(reason).into()),
            (None, Some(paired)) => {
                self.executor.restart();
                paired.measure(sweep, &point, poll)?
            }
            (None, None) => {
                self.executor.measure(Job::new(sweep.definition, sweep.device, point.clone(), Mode::Measure), poll)?
            }
        };
        let Some(report) = report else { return Ok(ControlFlow::Break(())) };
        let state = State { device: sweep.device.id, backend: sweep.device.info.backend.clone(), point, report };
        self.run.benchmarks[sweep.selection].states.push(state);
        Ok(ControlFlow::Continue(()))
    }

    fn rank(&mut self, sweep: &Sweep, observer: &mut dyn Observer) -> Result<ControlFlow<()>> {
        let siblings = self.paired.as_ref().map_or(0, |paired| paired.contexts());
        let poll = &mut || observer.poll(self.run);
        let again = &mut Remeasurer { sweep, siblings, executor: self.executor, poll };
        let states = &self.run.benchmarks[sweep.selection].states;
        let Some(decided) = contest::hold(sweep, states, self.gate, again)? else {
            return Ok(ControlFlow::Break(()));
        };
        for (position, report) in decided {
            self.run.benchmarks[sweep.selection].states[position].report = report;
        }
        Ok(ControlFlow::Continue(()))
    }
}
