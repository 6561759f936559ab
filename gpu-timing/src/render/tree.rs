//! Regions as tables: one process's, and many ranks'. The first column is the region's path.

use super::table::{Column, Table};
use super::units;
use crate::region::record::{ProfileReport, RegionRow};
use crate::results::merge::{RankedRegion, Ranks};

pub(super) const BY_RANK: &str = "Each region's total span, by rank";

pub(super) fn path(names: &[String]) -> String {
    names.join(" / ")
}

/// An estimate has `~` before it.
fn time(ns: Option<f64>, is_estimate: bool) -> String {
    let mark = if is_estimate { "~" } else { "" };
    ns.map(|ns| format!("{mark}{}", units::time(ns / 1e9))).unwrap_or_default()
}

pub(super) fn profile(rows: &[RegionRow]) -> Table {
    let column = |heading, cell: &dyn Fn(&RegionRow) -> String| Column::numbers(heading, rows.iter().map(cell));
    let whole = |ns: Option<u64>, is_estimate| time(ns.map(|ns| ns as f64), is_estimate);
    let keys = vec![
        Column::text("Region", rows.iter().map(|row| path(&row.path))),
        Column::text("Device", rows.iter().map(|row| row.device.clone())),
    ];
    let mut values = vec![
        column("Calls", &|row| row.calls.to_string()),
        column("Timed", &|row| row.timed_calls.to_string()),
        column("Span", &|row| whole(row.span_total_ns, row.estimated)),
        column("Self", &|row| whole(row.span_self_ns, row.estimated)),
        column("Mean", &|row| time(row.span_mean_ns, false)),
        column("Median", &|row| whole(row.span_median_ns, false)),
        column("p99", &|row| whole(row.span_p99_ns, false)),
        column("Max", &|row| whole(row.span_max_ns, false)),
        column("Busy", &|row| whole(row.busy_total_ns, row.estimated)),
        column("Host", &|row| whole(row.host_total_ns, row.estimated)),
    ];
    values.retain(|column| !column.is_blank());
    Table { keys, values }
}

/// What a reader of [`profile`]'s table must know.
pub(super) fn notes(profile: &ProfileReport) -> Vec<String> {
    let mut notes = profile.notes.clone();
    if profile.regions.iter().any(|row| row.estimated) {
        notes.push("Totals marked ~ are scaled up from the timed calls.".into());
    }
    let overlapping: Vec<_> = profile.regions.iter().filter(|row| row.overlaps).map(|row| path(&row.path)).collect();
    if !overlapping.is_empty() {
        notes.push(format!(
            "These overlap work on other streams, so their spans do not add up: {}.",
            overlapping.join(", ")
        ));
    }
    for row in &profile.regions {
        let untimed = row.untimed.iter().map(|(reason, &calls)| {
            format!(
                "{} on {}: {} not timed: {reason}",
                path(&row.path),
                row.device,
                units::count(calls as usize, "call")
            )
        });
        notes.extend(untimed);
    }
    if !profile.never_ran.is_empty() {
        notes.push(format!("Never ran: {}.", profile.never_ran.join(", ")));
    }
    notes
}

pub(super) fn ranks(ranks: &Ranks) -> Table {
    let rows = &ranks.regions_by_rank;
    let column = |heading, cell: &dyn Fn(&RankedRegion) -> Option<String>| {
        Column::numbers(heading, rows.iter().map(|row| cell(row).unwrap_or_default()))
    };
    let keys = vec![
        Column::text("Region", rows.iter().map(|row| path(&row.path))),
        Column::text("Backend", rows.iter().map(|row| row.backend.clone())),
    ];
    let values = vec![
        column("Ranks", &|row| Some(format!("{}/{}", row.span_total_ns.len(), ranks.ranks.len()))),
        column("Calls", &|row| Some(row.calls.to_string())),
        column("Min", &|row| Some(time(Some(row.balance?.min_ns as f64), row.estimated))),
        column("Min rank", &|row| Some(row.balance?.min_rank.to_string())),
        column("Mean", &|row| Some(time(Some(row.balance?.mean_ns), row.estimated))),
        column("Max", &|row| Some(time(Some(row.balance?.max_ns as f64), row.estimated))),
        column("Max rank", &|row| Some(row.balance?.max_rank.to_string())),
        column("Imbalance", &|row| Some(units::percent(row.balance?.imbalance))),
    ];
    Table { keys, values }
}
