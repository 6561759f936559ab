//! Compares region profiles, by each region's mean time for one call.

use std::collections::HashMap;

use litemap::LiteMap;

use super::estimate::Judge;
use super::noise::Reading;
use super::{Change, Comparison, Design, Finding, Gate, Position, Row, SIDES, TimeKind, Verdict};
use crate::error::Result;
use crate::region::record::{ProfileReport, RegionRow};
use crate::results::merge::name_gaps;
use crate::results::statistics::median;
use crate::results::{AxisKind, Coordinate, Value};
use crate::sorted;

/// A region in one profile.
#[derive(Clone, Copy)]
struct Found<'a> {
    position: Position,
    rank: u32,
    row: &'a RegionRow,
}

/// A region in the old profiles and in the new.
type Sides<'a> = [Vec<Found<'a>>; 2];

/// Profiles of one rank are repeats. Several ranks are compared one by one, and by each side's slowest.
/// It is an error if the sides have no timed region in common.
#[inline]
pub(crate) fn compare_profiles(old: &[ProfileReport], new: &[ProfileReport], gate: &Gate) -> Result<Comparison> {
    let ranks = [old, new].map(|side| sorted::distinct(side.iter().map(|it| u64::from(it.rank.unwrap_or(0)))));
    let has_ranks = ranks.iter().any(|side| side.len() > 1);
    let regions = pair_up(old, new);
    // Each is a row to be. One rank's has its number.
    let mut parts: Vec<(Sides, Option<u32>)> = Vec::new();
    for sides in &regions {
        let by_rank = if has_ranks { by_rank(sides) } else { LiteMap::new() };
        let slowest = |side: usize| slowest(&by_rank, side).unwrap_or(&sides[side]).to_vec();
        parts.push(([slowest(0), slowest(1)], None));
        parts.extend(by_rank.into_iter().map(|(rank, sides)| (sides, Some(rank))));
    }
    let tests =
        parts.iter().map(|(sides, _)| changes(sides, &Judge::new(0.0, Design::Independent, 1), gate).len()).sum();
    let judge = Judge::new(gate.threshold, Design::Independent, tests);
    let (mut rows, mut remarks, mut regions_left) = (Vec::new(), Vec::new(), regions.iter());
    for (sides, rank) in &parts {
        let mut row = row(sides, changes(sides, &judge, gate));
        let value = rank.map_or("slowest".into(), Value::from);
        row.point.extend(has_ranks.then(|| Coordinate { axis: "rank".into(), kind: AxisKind::Text, value }));
        let region = if rank.is_none() { regions_left.next() } else { None };
        if let Some(region) = region.filter(|_| has_ranks && row.finding.is_regression()) {
            remarks.extend(straggler(region));
        }
        let is_compared = row.finding.verdict().is_some();
        if rank.is_none() || (is_compared && gate.fails(&row)) || row.finding.verdict() == Some(Verdict::Faster) {
            rows.push(row);
        }
    }
    let mut missing = Vec::new();
    if has_ranks {
        remarks.push("Each rank was compared with the same rank, and has a row only where it changed.".into());
        let last = ranks.iter().flatten().copied().max().unwrap_or(0);
        // Both sides may hold the same few ranks on purpose.
        let sides = SIDES.into_iter().zip(&ranks).filter(|_| ranks[0] != ranks[1]);
        missing
            .extend(sides.filter_map(|(side, own)| {
                Some(format!("On the {side} side, {}.", name_gaps("rank", own, [0, last])?))
            }));
    }
    let row_noun = if has_ranks { "row" } else { "region" };
    Comparison { gate: gate.clone(), rows, warnings: differences(&regions), missing, row_noun, remarks }.checked()
}

#[inline]
fn changes(sides: &Sides, judge: &Judge, gate: &Gate) -> Vec<Change> {
    let readings =
        |kind| sides.each_ref().map(|side| side.iter().filter_map(|it| Reading::of_region(it.row, kind)).collect());
    let kinds = [TimeKind::Span, TimeKind::Busy].into_iter().filter(|&kind| gate.judges(kind));
    kinds.filter_map(|kind| judge.change(kind, &readings(kind))).collect()
}

#[inline]
fn row(sides: &Sides, changes: Vec<Change>) -> Row {
    let finding = match sides {
        [old, _] if old.is_empty() => Finding::Added,
        [_, new] if new.is_empty() => Finding::Removed,
        _ if changes.is_empty() => Finding::Incomparable("one side has no time for it".into()),
        _ => Finding::Compared(changes),
    };
    let row = newest(sides);
    let point = vec![Coordinate { axis: "path".into(), kind: AxisKind::Text, value: name(row).into() }];
    let positions = sides.each_ref().map(|side| side.first().map(|found| found.position));
    Row { benchmark: "regions".into(), program: None, device: row.device.clone(), point, finding, positions }
}

#[inline]
fn by_rank<'a>(sides: &Sides<'a>) -> LiteMap<u32, Sides<'a>> {
    let mut ranks = LiteMap::<u32, Sides>::new();
    for (side, all) in sides.iter().enumerate() {
        all.iter().for_each(|found| ranks.entry(found.rank).or_default()[side].push(*found));
    }
    ranks
}

/// The median over a rank's repeats, if any was timed.
#[inline]
fn span_ns(repeats: &[Found]) -> Option<f64> {
    let spans_ns: Vec<_> = repeats.iter().filter_map(|found| found.row.span_per_call_ns()).collect();
    (!spans_ns.is_empty()).then(|| median(&spans_ns))
}

#[inline]
fn slowest<'r, 'a>(ranks: &'r LiteMap<u32, Sides<'a>>, side: usize) -> Option<&'r [Found<'a>]> {
    let timed = ranks.values().filter_map(|sides| Some((span_ns(&sides[side])?, &sides[side][..])));
    timed.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, repeats)| repeats)
}

#[inline]
fn straggler(region: &Sides) -> Option<String> {
    let ranks = by_rank(region);
    let slowest = slowest(&ranks, 1)?;
    let typical_ns = median(&ranks.values().filter_map(|[_, new]| span_ns(new)).collect::<Vec<_>>());
    let (Found { rank, row, .. }, times) = (slowest[0], span_ns(slowest)? / typical_ns);
    Some(format!("The straggler in `{}` is rank {rank}, at {times:.2} times the median rank's span.", name(row)))
}

fn newest<'a>([old, new]: &Sides<'a>) -> &'a RegionRow {
    new.iter().chain(old).next().expect("a region is on some side").row
}

fn name(row: &RegionRow) -> String {
    row.path.join(" > ")
}

#[inline]
fn pair_up<'a>(old: &'a [ProfileReport], new: &'a [ProfileReport]) -> Vec<Sides<'a>> {
    let (mut regions, mut positions) = (Vec::<Sides>::new(), HashMap::new());
    for (side, profiles) in [(1, new), (0, old)] {
        for (file, profile) in profiles.iter().enumerate() {
            // A job may get another of the machine's GPUs each time, so a backend's only device matches any.
            let devices = sorted::distinct(profile.regions.iter().map(|row| row.device.as_str()));
            let backend = |device: &'a str| device.split(':').next().unwrap_or(device);
            for (at, row) in profile.regions.iter().enumerate() {
                let is_only = devices.iter().filter(|device| backend(device) == backend(&row.device)).count() == 1;
                let device = if is_only { format!("{}:0", backend(&row.device)) } else { row.device.clone() };
                let device = if row.device.contains(':') { device } else { row.device.clone() };
                let position = *positions.entry((&row.path, device)).or_insert(regions.len());
                regions.resize_with(regions.len().max(position + 1), Sides::default);
                regions[position][side].push(Found {
                    position: Position { file, benchmark: 0, row: at },
                    rank: profile.rank.unwrap_or(0),
                    row,
                });
            }
        }
    }
    regions
}

#[inline]
fn differences(regions: &[Sides]) -> Vec<String> {
    let on_both = || regions.iter().filter(|sides| sides.iter().all(|side| !side.is_empty()));
    let devices = sorted::distinct(on_both().map(|[old, new]| (&old[0].row.device_name, &new[0].row.device_name)));
    let devices = devices.into_iter().filter(|(old, new)| old != new);
    let mut warnings: Vec<_> =
        devices.map(|(old, new)| format!("The devices differ: {old} on the old side, {new} on the new.")).collect();

    let calls = |side: &[Found]| side.iter().map(|it| it.row.calls as f64).sum::<f64>() / side.len() as f64;
    let recounted: Vec<_> = on_both().filter(|[old, new]| calls(old) != calls(new)).collect();
    if let Some(sides @ [old, new]) = recounted.first() {
        warnings.push(format!(
            "The times are for one call, and the number of calls differs in {} of {} regions: `{}` went from {:.0} to {:.0}.",
            recounted.len(),
            on_both().count(),
            name(newest(sides)),
            calls(old),
            calls(new)
        ));
    }
    warnings
}
