//! Finds the fastest variant at each point of the other axes, and measures close finalists again.

use std::ops::ControlFlow;

use base::{Numbered, Result};
use measure::{Mode, take_turns};
use report::ranking::{Ranking, Variant};
use report::{Comparer, Gate, State};
use results::{Coordinate, Report, Status};

use super::executor::{Executor, Job, Waiting};
use super::plan::Sweep;

/// A final has at least the first of these rounds, and goes on to the second while it is open. Both are
/// even, so that each finalist goes early as often as late.
const ROUNDS: [usize; 2] = [4, 8];

/// Takes the finalists' further measurements.
pub(super) struct Remeasurer<'a> {
    pub sweep: &'a Sweep<'a>,
    pub siblings: usize,
    pub executor: &'a mut dyn Executor,
    pub poll: Waiting<'a>,
}

impl Remeasurer<'_> {
    /// `None` if the run was cancelled.
    fn measure(&mut self, point: &[Coordinate], repeat: usize) -> Result<Option<Report>> {
        if (self.poll)().is_break() {
            return Ok(None);
        }
        let job = Job::new(self.sweep.definition, self.sweep.device, point.to_vec(), Mode::Measure);
        let settings = job.settings.without_explaining();
        self.executor.measure(Job { siblings: self.siblings, repeat, settings, ..job }, self.poll)
    }
}

/// The states at one point of the other axes.
struct Contest {
    /// Positions among the benchmark's states, in the order of the ranking's variants.
    states: Vec<usize>,
    ranking: Ranking,
    finalists: Vec<usize>,
    /// The final's reports for each variant, samples and all.
    reports: Vec<Vec<Report>>,
}

/// Gives the sweep's measured states, each with its position in `states`, their standings. It returns
/// `None` if the run was cut short.
pub(super) fn hold(
    sweep: &Sweep,
    states: &[State],
    gate: &Gate,
    again: &mut Remeasurer,
) -> Result<Option<Vec<(usize, Report)>>> {
    let comparer = |contest: &Contest| Comparer { device: &sweep.device.info, gate, tests: contest.states.len() - 1 };
    let relative_to = State::label(&sweep.definition.baseline);
    // A resumed run keeps the points that were decided, unless that was against another baseline.
    let is_decided = |&at: &usize| states[at].report.standing.as_ref().is_some_and(|it| it.relative_to == relative_to);
    let is_undecided = |group: &Vec<usize>| !group.iter().all(is_decided);
    let mut contests: Vec<_> =
        groups(sweep, states).into_iter().filter(is_undecided).map(|it| Contest::new(sweep, states, it)).collect();
    for contest in &mut contests {
        contest.finalists = contest.ranking.finalists(&comparer(contest));
    }

    let mut decided = Vec::new();
    let due = |(contests, again): &mut (Vec<Contest>, &mut Remeasurer), round| {
        let mut due = Vec::new();
        contests.retain(|contest| !contest.states.is_empty());
        for (at, contest) in contests.iter_mut().enumerate() {
            if round == ROUNDS[1] || (round == ROUNDS[0] && !contest.ranking.is_open(&comparer(contest))) {
                contest.finalists.clear();
            }
            due.extend(contest.finalists.iter().map(|&finalist| (at, contest.states[finalist])));
        }
        if !due.is_empty() {
            // Each round has a process of its own, so that no finalist keeps a lucky place in memory.
            again.executor.restart();
        }
        due
    };
    let mut field = (contests, again);
    let taken = take_turns(&mut field, due, |(contests, again), round, (at, state): (usize, usize)| {
        let Some(report) = again.measure(&states[state].point, round)? else { return Ok(ControlFlow::Break(())) };
        decided.extend(contests[at].add(state, report).map(|lost| (state, lost)));
        Ok(ControlFlow::Continue(()))
    });
    if taken?.is_break() {
        return Ok(None);
    }
    for contest in field.0 {
        let standings = contest.ranking.standings(&comparer(&contest), &relative_to);
        for ((state, mut reports), standing) in contest.states.into_iter().zip(contest.reports).zip(standings) {
            let time = |report: &Report| report.measurement().map_or(0.0, |it| it.cold.quoted_s());
            tiny_sort::stable::sort_by(&mut reports, |a, b| time(a).total_cmp(&time(b)));
            let middle = reports.len() / 2;
            let first = &states[state].report;
            let is_repeated = first.measurement().is_some_and(|it| it.process_count() > 1);
            let mut middle = reports.into_iter().nth(middle).filter(|_| !is_repeated);
            if let Some((Status::Measured(own), first)) =
                middle.as_mut().map(|it| &mut it.status).zip(first.measurement())
            {
                own.explain_as(first);
            }
            let mut report = middle.unwrap_or_else(|| first.clone());
            report.standing = Some(standing);
            decided.push((state, report));
        }
    }
    Ok(Some(decided))
}

impl Contest {
    fn new(sweep: &Sweep, states: &[State], group: Vec<usize>) -> Self {
        let first = |&at: &usize| states[at].report.measurement().cloned();
        let variants = group.iter().filter_map(first).map(|first| Variant { first, again: Vec::new() }).collect();
        let wanted = sweep.id(sweep.definition.baseline.clone());
        let baseline = group.iter().position(|&at| sweep.id(split(sweep, &states[at]).0) == wanted);
        let reports = vec![Vec::new(); group.len()];
        Self { states: group, ranking: Ranking { variants, baseline }, finalists: Vec::new(), reports }
    }

    /// Gives the report back if it has no time. Its variant is then out, since one that fails now and then must not win.
    fn add(&mut self, state: usize, report: Report) -> Option<Report> {
        let variant = self.states.iter().position(|&at| at == state).expect("it is in this contest");
        let Some(measurement) = report.measurement() else {
            self.withdraw(variant);
            return Some(report);
        };
        self.ranking.variants[variant].again.push(measurement.clone());
        self.reports[variant].push(report);
        None
    }

    fn withdraw(&mut self, gone: usize) {
        let moved = |at: usize| (at != gone).then(|| at - usize::from(at > gone));
        self.states.remove(gone);
        self.reports.remove(gone);
        self.ranking.variants.remove(gone);
        self.ranking.baseline = self.ranking.baseline.and_then(moved);
        self.finalists = self.finalists.iter().copied().filter_map(moved).collect();
    }
}

/// A state's variant, and its point on the other axes.
fn split(sweep: &Sweep, state: &State) -> (Vec<Coordinate>, Vec<Coordinate>) {
    state.point.iter().cloned().partition(|at| sweep.definition.baseline.iter().any(|base| base.axis == at.axis))
}

/// The positions of the measured states, by their point on the other axes.
fn groups(sweep: &Sweep, states: &[State]) -> Vec<Vec<usize>> {
    let (mut groups, mut positions) = (Vec::new(), Numbered::default());
    for (index, state) in states.iter().enumerate().filter(|(_, state)| state.device == sweep.device.id) {
        positions.item(sweep.id(split(sweep, state).1), &mut groups, Vec::new).push(index);
    }
    // One variant alone is no contest.
    groups.retain(|group| group.len() > 1);
    groups.iter_mut().for_each(|group| group.retain(|&at| states[at].report.measurement().is_some()));
    groups.retain(|group| !group.is_empty());
    groups
}

/// For each point of the other axes: that point, and its fastest variant or those that tie.
pub(crate) fn winners(sweep: &Sweep, states: &[State]) -> Vec<(Vec<Coordinate>, Vec<Vec<Coordinate>>)> {
    let leaders = |group: Vec<usize>| {
        let leads = |state: &&State| state.report.standing.as_ref().is_some_and(|it| it.rank.leads());
        let (variants, mut points): (Vec<_>, Vec<_>) =
            group.iter().map(|&at| &states[at]).filter(leads).map(|state| split(sweep, state)).unzip();
        Some((points.pop()?, variants))
    };
    groups(sweep, states).into_iter().filter_map(leaders).collect()
}
