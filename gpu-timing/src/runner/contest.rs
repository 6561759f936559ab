//! Finds the fastest variant at each point of the other axes, and measures close finalists again.

use std::collections::HashMap;

use super::plan::Leg;
use crate::error::Result;
use crate::render::escape;
use crate::render::results::terminal::paragraph;
use crate::results::compare::Referee;
use crate::results::compare::ranking::{Field, Standing, Variant};
use crate::results::{Coordinate, Report, State};

/// A final has at least the first of these rounds, and goes on to the second while it is open. Both are
/// even, so that each finalist goes early as often as late.
const ROUNDS: [usize; 2] = [4, 8];

/// What takes a final's measurements.
pub(super) trait Track {
    /// Each round has a process of its own, so that no finalist keeps a lucky place in memory.
    fn begin_round(&mut self);
    /// `None` if the run was cut short.
    fn measure(&mut self, point: &[Coordinate]) -> Result<Option<Report>>;
}

/// The states at one point of the other axes.
struct Heat {
    /// Positions among the benchmark's states, in the order of the field's variants.
    states: Vec<usize>,
    field: Field,
    finalists: Vec<usize>,
    /// The final's reports for each variant, samples and all.
    reports: Vec<Vec<Report>>,
}

/// Gives the leg's measured states, each with its position in `states`, their standings. It returns
/// `None` if the run was cut short.
pub(super) fn hold(
    leg: &Leg,
    states: &[State],
    threshold: f64,
    track: &mut dyn Track,
) -> Result<Option<Vec<(usize, Report)>>> {
    let referee = |heat: &Heat| Referee { device: &leg.device.info, threshold, tests: heat.states.len() - 1 };
    let relative_to = State::label(&leg.listed.baseline);
    // A resumed run keeps the points that were decided, unless that was against another baseline.
    let is_decided = |&at: &usize| Standing::of(&states[at].report).is_some_and(|it| it.relative_to == relative_to);
    let is_undecided = |group: &Vec<usize>| !group.iter().all(is_decided);
    let mut heats: Vec<_> =
        groups(leg, states).into_iter().filter(is_undecided).map(|it| Heat::new(leg, states, it)).collect();
    for heat in &mut heats {
        heat.finalists = heat.field.finalists(&referee(heat));
    }

    let mut decided = Vec::new();
    for round in 0..ROUNDS[1] {
        if round == ROUNDS[0] {
            heats.iter_mut().filter(|heat| !heat.field.is_open(&referee(heat))).for_each(|heat| heat.finalists.clear());
        }
        if heats.iter().any(|heat| !heat.finalists.is_empty()) {
            track.begin_round();
        }
        for heat in &mut heats {
            let mut lost = Vec::new();
            for &finalist in &heat.finalists {
                let Some(report) = track.measure(&states[heat.states[finalist]].point)? else { return Ok(None) };
                match report.measurement() {
                    Some(measurement) => {
                        heat.field.variants[finalist].again.push(measurement.clone());
                        heat.reports[finalist].push(report);
                    }
                    // A variant that fails now and then must not win.
                    None => lost.push((heat.states[finalist], report)),
                }
            }
            heat.finalists.reverse();
            lost.iter().for_each(|(state, _)| heat.withdraw(*state));
            decided.extend(lost);
        }
        heats.retain(|heat| !heat.states.is_empty());
    }

    for heat in heats {
        let standings = heat.field.standings(&referee(&heat), &relative_to);
        for ((state, mut reports), standing) in heat.states.into_iter().zip(heat.reports).zip(standings) {
            let time = |report: &Report| report.measurement().map_or(0.0, |it| it.cold.quoted_s());
            tiny_sort::stable::sort_by(&mut reports, |a, b| time(a).total_cmp(&time(b)));
            let middle = reports.len() / 2;
            let mut report = reports.into_iter().nth(middle).unwrap_or_else(|| states[state].report.clone());
            standing.store(&mut report);
            decided.push((state, report));
        }
    }
    Ok(Some(decided))
}

impl Heat {
    fn new(leg: &Leg, states: &[State], group: Vec<usize>) -> Self {
        let first = |&at: &usize| states[at].report.measurement().cloned();
        let variants = group.iter().filter_map(first).map(|first| Variant { first, again: Vec::new() }).collect();
        let wanted = State::key(&leg.listed.baseline);
        let baseline = group.iter().position(|&at| State::key(&split(leg, &states[at]).0) == wanted);
        let reports = vec![Vec::new(); group.len()];
        Self { states: group, field: Field { variants, baseline }, finalists: Vec::new(), reports }
    }

    fn withdraw(&mut self, state: usize) {
        let gone = self.states.iter().position(|&at| at == state).expect("it is in this heat");
        let moved = |at: usize| (at != gone).then(|| at - usize::from(at > gone));
        self.states.remove(gone);
        self.reports.remove(gone);
        self.field.variants.remove(gone);
        self.field.baseline = self.field.baseline.and_then(moved);
        self.finalists = self.finalists.iter().copied().filter_map(moved).collect();
    }
}

/// A state's variant, and its point on the other axes.
fn split(leg: &Leg, state: &State) -> (Vec<Coordinate>, Vec<Coordinate>) {
    state.point.iter().cloned().partition(|at| leg.listed.baseline.iter().any(|base| base.axis == at.axis))
}

/// The positions of the measured states, by their point on the other axes.
fn groups(leg: &Leg, states: &[State]) -> Vec<Vec<usize>> {
    let (mut groups, mut positions) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (index, state) in states.iter().enumerate().filter(|(_, state)| state.device == leg.device.id) {
        let position = *positions.entry(State::key(&split(leg, state).1)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(index);
    }
    // One variant alone is no contest.
    groups.retain(|group| group.len() > 1);
    groups.iter_mut().for_each(|group| group.retain(|&at| states[at].report.measurement().is_some()));
    groups.retain(|group| !group.is_empty());
    groups
}

/// A line for each point that names its winner, or those that tie.
pub(super) fn winners(leg: &Leg, states: &[State]) -> String {
    let line = |group: Vec<usize>| {
        let leads = |state: &&State| Standing::of(&state.report).is_some_and(|it| it.rank.leads());
        let leaders: Vec<_> =
            group.iter().map(|&at| &states[at]).filter(leads).map(|state| split(leg, state)).collect();
        let place = match &leaders.first()?.1[..] {
            [] => String::new(),
            point => format!(" at {}", State::label(point)),
        };
        let names: Vec<_> = leaders.iter().map(|(variant, _)| State::label(variant)).collect();
        let text = format!("{}{place}: {}", if names.len() == 1 { "Fastest" } else { "Tie" }, names.join(", "));
        Some(paragraph("  ", &escape::terminal(&text)) + "\n")
    };
    groups(leg, states).into_iter().filter_map(line).collect()
}
