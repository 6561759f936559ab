//! Finds the old and the new state that each row of a comparison is about.
//!
//! A document holds both sides as its two runs or its two profiles, or else all of its runs are of the new side.

use std::collections::HashMap;

use super::places::{self, Place};
use crate::render::results::Document;
use crate::results::compare::{Finding, Row};
use crate::results::{AxisKind, Coordinate, Device};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    NoComparison,
    /// The first of the two runs is the old side.
    BothRuns,
    BothProfiles,
    OnlyNew,
}

pub(super) struct Sides<'a> {
    pub held: Held,
    /// One for each row of the comparison.
    pub pairs: Vec<Pair<'a>>,
    /// The name of each run and of each profile, with its side.
    pub runs: Vec<String>,
    pub profiles: Vec<String>,
}

pub(super) struct Pair<'a> {
    pub row: &'a Row,
    pub old: Option<Place<'a>>,
    pub new: Option<Place<'a>>,
    /// The id of the row that shows it: the new side's if there is one.
    pub target: Option<String>,
}

impl<'a> Sides<'a> {
    pub fn of(document: &Document<'a>, places: &[Place<'a>]) -> Self {
        let rows = document.comparison.map_or(&[][..], |compared| &compared.rows);
        let mut pairs = pair_up(rows, places, true);
        let is_found = |pair: &Pair| {
            (pair.new.is_some() || pair.row.finding == Finding::Removed)
                && (pair.old.is_some() || pair.row.finding.changes().is_empty())
        };
        let held = match (document.comparison, document.runs.len(), document.profiles.len()) {
            (None, ..) => Held::NoComparison,
            (_, 2, _) if pairs.iter().all(is_found) => Held::BothRuns,
            (_, runs, 2) if runs != 2 => Held::BothProfiles,
            _ => Held::OnlyNew,
        };
        if held != Held::BothRuns {
            pairs = pair_up(rows, if held == Held::OnlyNew { places } else { &[] }, false);
        }
        if held == Held::BothProfiles {
            pairs.iter_mut().for_each(|pair| pair.target = region(document, pair.row));
        }
        let name = |index: usize, name: &str, has_sides: bool| {
            if has_sides { format!("{name} ({})", ["old", "new"][index]) } else { name.to_owned() }
        };
        let runs = document.runs.iter().enumerate().map(|(index, run)| name(index, run.0, held == Held::BothRuns));
        let profiles = document.profiles.iter().enumerate();
        let profiles = profiles.map(|(index, profile)| name(index, profile.0, held == Held::BothProfiles));
        Self { held, pairs, runs: runs.collect(), profiles: profiles.collect() }
    }
}

impl Pair<'_> {
    /// The row's device, named as on the rest of the page.
    pub fn device(&self) -> String {
        let device = self.new.or(self.old).map(|place| place.part.device);
        let renamed =
            device.and_then(|it| Some(self.row.device.strip_suffix(&label(it))?.to_owned() + &it.lasting_name()));
        renamed.unwrap_or_else(|| self.row.device.clone())
    }
}

/// Equal however the axes are ordered or their values shown.
fn key(benchmark: &str, point: &[Coordinate]) -> String {
    let mut point: Vec<_> =
        point.iter().map(|at| format!("{:?}={:?}", at.axis, AxisKind::Float.show(&at.value))).collect();
    tiny_sort::stable::sort(&mut point);
    format!("{benchmark:?}{}", point.concat())
}

/// How a row names a device. The old side's name comes before that if it differs.
fn label(Device { info, .. }: &Device) -> String {
    match info.index {
        0 => format!("{} ({})", info.name, info.backend),
        index => format!("{} ({} {index})", info.name, info.backend),
    }
}

fn pair_up<'a>(rows: &'a [Row], places: &[Place<'a>], is_first_old: bool) -> Vec<Pair<'a>> {
    let (mut alike, mut occurrences) = (HashMap::<String, Vec<Place>>::new(), HashMap::new());
    for place in if rows.is_empty() { &[] } else { places } {
        alike.entry(key(&place.part.benchmark.name, &place.state.point)).or_default().push(*place);
    }
    let mut pairs = Vec::new();
    for row in rows {
        let key = key(&row.benchmark, &row.point);
        let (mut olds, mut news) = (Vec::new(), Vec::new());
        for place in alike.get(&key).into_iter().flatten() {
            let label = label(place.part.device);
            if is_first_old && place.part.file == 0 {
                olds.push(*place);
            } else if row.device.strip_suffix(&label).is_some_and(|rest| rest.is_empty() || rest.ends_with(" → ")) {
                news.push(*place);
            }
        }
        keep_paired_device(row, &mut olds);
        // `-b` can select a benchmark twice, and then it has two rows.
        let occurrence = *occurrences.entry(key + &row.device).and_modify(|count| *count += 1).or_insert(0usize);
        let pick = |places: &[Place<'a>], absent: Finding| {
            let could_be = |it: &Place| it.state.report.measurement().is_some() || row.finding.changes().is_empty();
            places.get(occurrence).copied().filter(|it| row.finding != absent && could_be(it))
        };
        let (old, new) = (pick(&olds, Finding::Added), pick(&news, Finding::Removed));
        pairs.push(Pair { row, old, new, target: new.or(old).map(|place| place.id()) });
    }
    pairs
}

/// The old side may have had another device of the same backend. If it had several, the row's old time tells which.
fn keep_paired_device(row: &Row, olds: &mut Vec<Place>) {
    let is_same = |place: &Place| label(place.part.device) == row.device;
    if olds.iter().any(is_same) {
        return olds.retain(is_same);
    }
    olds.retain(|place| {
        let info = &place.part.device.info;
        let rest = row.device.strip_prefix(&info.name).filter(|rest| rest.starts_with(" → ") || rest.starts_with(" ("));
        rest.and_then(|rest| rest.rsplit_once('(')).is_some_and(|(_, backend)| backend.starts_with(&info.backend))
    });
    if olds.iter().any(|place| place.part.device.id != olds[0].part.device.id) {
        olds.retain(|place| {
            let (measurement, change) = (place.state.report.measurement(), row.finding.changes().first());
            measurement.zip(change).is_some_and(|(measurement, change)| {
                let is_it = |seconds: f64| (seconds / change.old_s - 1.0).abs() < 1e-9;
                measurement.named_times().any(|(_, times)| is_it(times.median_s) || is_it(times.mean_s))
            })
        });
    }
}

/// The id of the row's region in the new profile, or else in the old.
fn region(document: &Document, row: &Row) -> Option<String> {
    let path = row.point.first()?.value.to_string();
    [1, 0].into_iter().find_map(|profile| {
        let regions = &document.profiles[profile].1.regions;
        let position = regions.iter().position(|it| it.device == row.device && it.path.join(" > ") == path)?;
        Some(places::region_id(profile, position))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Run;
    use crate::results::compare::compare;

    fn run() -> Run {
        Run::load(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/results-v1.json")).unwrap()
    }

    /// What the document holds, and for each row the file and the id of its old and its new state.
    fn found(old: &[Run], new: &[Run], shown: &[&Run]) -> (Held, Vec<[String; 2]>) {
        let comparison = compare(old, new).unwrap();
        let runs = shown.iter().map(|&run| ("file", run)).collect();
        let document = Document { runs, comparison: Some(&comparison), ..Document::default() };
        let groups = places::groups(&document);
        let sides = Sides::of(&document, &places::all(&groups));
        let name = |place: Option<Place>| place.map(|it| format!("{} {}", it.part.file, it.id())).unwrap_or_default();
        (sides.held, sides.pairs.iter().map(|pair| [pair.old, pair.new].map(name)).collect())
    }

    #[test]
    fn two_runs_of_different_benchmarks_are_both_new() {
        let mut new = [run(), run()];
        new[0].benchmarks.remove(1);
        new[1].benchmarks.remove(0);
        let (held, rows) = found(&[run()], &new, &[&new[0], &new[1]]);
        assert_eq!(held, Held::OnlyNew);
        // Both sides skipped the first state of the second benchmark, so it has no row.
        let expected = (0..7).map(|at| format!("0 state-0-{at}")).chain((1..4).map(|at| format!("1 state-1-{at}")));
        assert_eq!(rows, expected.map(|new| [String::new(), new]).collect::<Vec<_>>());
    }

    #[test]
    fn a_benchmark_that_ran_twice_leads_to_each_of_its_runs() {
        let mut twice = [run()];
        twice[0].benchmarks[1] = twice[0].benchmarks[0].clone();
        let (held, rows) = found(&twice, &twice, &[&twice[0], &twice[0]]);
        assert_eq!(held, Held::BothRuns);
        assert_eq!([&rows[1], &rows[8]], [&["0 state-0-1", "1 state-0-8"], &["0 state-1-1", "1 state-1-8"]]);
    }

    #[test]
    fn a_removed_state_is_found_only_where_the_old_run_is_shown() {
        let (old, mut new) = ([run()], [run()]);
        new[0].benchmarks[1].states.pop();
        assert_eq!(found(&old, &new, &[&old[0], &new[0]]).1.last().unwrap(), &["0 state-1-3", ""]);
        assert_eq!(found(&old, &new, &[&new[0]]).1.last().unwrap(), &["", ""]);
    }

    #[test]
    fn of_several_old_devices_the_one_that_was_compared_is_found() {
        let (mut old, mut new) = ([run()], [run()]);
        for (run, name) in [(&mut old[0], "before"), (&mut new[0], "after")] {
            // Both OpenCL devices get one name and a point in common, with different times.
            let states = &mut run.benchmarks[0].states;
            states.push(crate::results::State { device: 1, point: states[4].point.clone(), ..states[3].clone() });
            run.devices[1..3].iter_mut().for_each(|device| device.info.name = name.into());
        }
        let rows = found(&old, &new, &[&old[0], &new[0]]).1;
        assert_eq!([&rows[4], &rows[7]], [&["0 state-0-4", "1 state-0-12"], &["0 state-0-7", "1 state-0-15"]]);
    }
}
