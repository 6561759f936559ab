//! Steps through a plan's states, while it saves, shows progress and listens for Ctrl-C.

use std::collections::HashSet;
use std::ops::ControlFlow;

use super::against::Duel;
use super::console::{self, Console};
use super::contest::{self, Track};
use super::flags::Options;
use super::outputs::Outputs;
use super::plan::{self, Leg};
use super::worker::{Job, Supervisor};
use super::{devices, interrupt};
use crate::error::Result;
use crate::measure::Mode;
use crate::render::results::terminal;
use crate::results::{Coordinate, Report, Run, Shard, State, Status};

pub(super) struct Sweep<'a> {
    /// Its first benchmarks are the selections', in order.
    pub run: &'a mut Run,
    pub watch: Watch<'a>,
    pub supervisor: &'a mut Supervisor,
    pub duel: Option<&'a mut Duel>,
    pub options: &'a Options,
    pub prints_tables: bool,
}

/// What needs attention while a worker is busy.
pub(super) struct Watch<'a> {
    outputs: &'a mut Outputs,
    console: &'a mut Console,
    save_failed: bool,
}

impl<'a> Watch<'a> {
    pub fn new(outputs: &'a mut Outputs, console: &'a mut Console) -> Self {
        Self { outputs, console, save_failed: false }
    }

    fn attend(&mut self, run: &Run) -> ControlFlow<()> {
        self.console.tick();
        // The results are still in memory, and the disk may have room by the end.
        if let Err(error) = self.outputs.save_if_due(run)
            && !std::mem::replace(&mut self.save_failed, true)
        {
            console::error(&error);
        }
        if interrupt::has_come() || self.console.is_closed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl Sweep<'_> {
    /// `Break` if the run was cut short.
    pub fn measure(&mut self, legs: &[Leg]) -> Result<ControlFlow<()>> {
        let Shard { index, count } = self.options.shard.unwrap_or(Shard { index: 1, count: 1 });
        let planned: usize = legs.iter().map(|leg| plan::count(&leg.listed.dimensions)).sum();
        self.watch.console.start_progress(planned.saturating_sub(index - 1).div_ceil(count));
        let mut ordinals = 0..;
        for leg in legs {
            let earlier =
                self.run.benchmarks[leg.selection].states.iter().filter(|state| state.device == leg.device.id);
            let done: HashSet<_> = earlier.map(|state| State::key(&state.point)).collect();
            let mut flow = ControlFlow::Continue(());
            for (point, ordinal) in plan::points(&leg.listed.dimensions).zip(&mut ordinals) {
                if ordinal % count == index - 1 && !done.contains(&State::key(&point)) {
                    let now = || format!("{} {}", leg.listed.entry.name, State::label(&point));
                    self.watch.console.show_progress(ordinal / count, now);
                    flow = self.state(leg, point)?;
                }
                if flow.is_break() {
                    break;
                }
            }
            // A shard has only some of the variants at a point, and would crown the wrong one.
            let has_contest = !leg.listed.baseline.is_empty() && count == 1;
            if has_contest && flow.is_continue() {
                flow = self.rank(leg)?;
            }
            let benchmark = &self.run.benchmarks[leg.selection];
            if self.prints_tables && benchmark.states.iter().any(|state| state.device == leg.device.id) {
                let table = terminal::benchmark(benchmark, leg.device);
                let winners = if has_contest { contest::winners(leg, &benchmark.states) } else { String::new() };
                self.watch.console.print(&format!("{}\n{winners}\n", table.trim_end()))?;
            }
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn state(&mut self, leg: &Leg, point: Vec<Coordinate>) -> Result<ControlFlow<()>> {
        let attend = &mut || self.watch.attend(self.run);
        if attend().is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let report = match (devices::lacking(leg.device, leg.listed.entry.requires), &mut self.duel) {
            (Some((_, reason)), _) => Some(Status::Skipped(reason).into()),
            (None, Some(duel)) => {
                self.supervisor.dismiss();
                duel.measure(leg, &point, attend)?
            }
            (None, None) => {
                self.supervisor.measure(Job::new(leg.listed, leg.device, point.clone(), Mode::Measure), attend)?
            }
        };
        let Some(report) = report else { return Ok(ControlFlow::Break(())) };
        let state = State { device: leg.device.id, backend: leg.device.info.backend.clone(), point, report };
        self.run.benchmarks[leg.selection].states.push(state);
        Ok(ControlFlow::Continue(()))
    }

    fn rank(&mut self, leg: &Leg) -> Result<ControlFlow<()>> {
        let siblings = self.duel.as_ref().map_or(0, |duel| duel.contexts());
        let attend = &mut || self.watch.attend(self.run);
        let track = &mut Final { leg, siblings, supervisor: self.supervisor, attend };
        let states = &self.run.benchmarks[leg.selection].states;
        let Some(decided) = contest::hold(leg, states, self.options.comparing.threshold, track)? else {
            return Ok(ControlFlow::Break(()));
        };
        for (position, report) in decided {
            self.run.benchmarks[leg.selection].states[position].report = report;
        }
        Ok(ControlFlow::Continue(()))
    }
}

struct Final<'a> {
    leg: &'a Leg<'a>,
    siblings: usize,
    supervisor: &'a mut Supervisor,
    attend: super::worker::Waiting<'a>,
}

impl Track for Final<'_> {
    fn begin_round(&mut self) {
        self.supervisor.dismiss();
    }

    fn measure(&mut self, point: &[Coordinate]) -> Result<Option<Report>> {
        if (self.attend)().is_break() {
            return Ok(None);
        }
        let job = Job::new(self.leg.listed, self.leg.device, point.to_vec(), Mode::Measure);
        self.supervisor.measure(Job { siblings: self.siblings, ..job }, self.attend)
    }
}
