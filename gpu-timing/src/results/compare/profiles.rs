//! Compares region profiles, by each region's mean time for one call.

use std::collections::HashMap;

use super::estimate::Judge;
use super::noise::Reading;
use super::{Comparison, Design, Finding, Row, TimeKind};
use crate::error::Result;
use crate::region::record::{ProfileReport, RegionRow};
use crate::results::{AxisKind, Coordinate};
use crate::sorted;

/// A region's rows in the old profiles and in the new, each with its profile's position.
type Sides<'a> = [Vec<(usize, &'a RegionRow)>; 2];

/// Each side's profiles may be repeats or ranks. It is an error if they have no timed region in common.
#[inline]
pub(crate) fn compare_profiles(old: &[ProfileReport], new: &[ProfileReport], threshold: f64) -> Result<Comparison> {
    let regions = pair_up(old, new);
    let readings = |sides: &Sides, kind| {
        sides.each_ref().map(|side| side.iter().filter_map(|&(run, row)| Reading::of_region(row, kind, run)).collect())
    };
    let kinds = [TimeKind::Span, TimeKind::Busy];
    let all = regions.iter().flat_map(|sides| kinds.map(|kind| readings(sides, kind)));
    let tests = all.filter(|sides: &[Vec<_>; 2]| sides.iter().all(|side| !side.is_empty())).count();
    let judge = Judge::new(threshold, Design::Independent, tests);
    let rows = regions.iter().map(|sides| {
        let changes: Vec<_> = kinds.into_iter().filter_map(|kind| judge.change(kind, &readings(sides, kind))).collect();
        let finding = match sides {
            [old, _] if old.is_empty() => Finding::Added,
            [_, new] if new.is_empty() => Finding::Removed,
            _ if changes.is_empty() => Finding::Incomparable("one side has no time for it".into()),
            _ => Finding::Compared(changes),
        };
        let row = newest(sides);
        let point = vec![Coordinate { axis: "path".into(), kind: AxisKind::Text, value: name(row).into() }];
        Row { benchmark: "regions".into(), device: row.device.clone(), point, finding }
    });
    Comparison { threshold, rows: rows.collect(), warnings: differences(&regions) }.checked()
}

fn newest<'a>([old, new]: &Sides<'a>) -> &'a RegionRow {
    new.iter().chain(old).next().expect("a region is on some side").1
}

fn name(row: &RegionRow) -> String {
    row.path.join(" > ")
}

#[inline]
fn pair_up<'a>(old: &'a [ProfileReport], new: &'a [ProfileReport]) -> Vec<Sides<'a>> {
    let (mut regions, mut positions) = (Vec::<Sides>::new(), HashMap::new());
    for (side, profiles) in [(1, new), (0, old)] {
        for (run, profile) in profiles.iter().enumerate() {
            // A job may get another of the machine's GPUs each time, so a backend's only device matches any.
            let devices = sorted::distinct(profile.regions.iter().map(|row| row.device.as_str()));
            let backend = |device: &'a str| device.split(':').next().unwrap_or(device);
            for row in &profile.regions {
                let is_only = devices.iter().filter(|device| backend(device) == backend(&row.device)).count() == 1;
                let device = if is_only { format!("{}:0", backend(&row.device)) } else { row.device.clone() };
                let device = if row.device.contains(':') { device } else { row.device.clone() };
                let position = *positions.entry((&row.path, device)).or_insert(regions.len());
                regions.resize_with(regions.len().max(position + 1), Sides::default);
                regions[position][side].push((run, row));
            }
        }
    }
    regions
}

#[inline]
fn differences(regions: &[Sides]) -> Vec<String> {
    let on_both = || regions.iter().filter(|sides| sides.iter().all(|side| !side.is_empty()));
    let devices = sorted::distinct(on_both().map(|[old, new]| (&old[0].1.device_name, &new[0].1.device_name)));
    let devices = devices.into_iter().filter(|(old, new)| old != new);
    let mut warnings: Vec<_> =
        devices.map(|(old, new)| format!("The devices differ: {old} on the old side, {new} on the new.")).collect();

    let calls =
        |side: &[(usize, &RegionRow)]| side.iter().map(|(_, row)| row.calls as f64).sum::<f64>() / side.len() as f64;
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
