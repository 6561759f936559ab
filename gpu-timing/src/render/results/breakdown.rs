//! The regions inside each state's work.

use crate::render::regions::{self, time};
use crate::render::table::{Column, Table};
use crate::render::units;
use crate::results::{Benchmark, State};

/// The table, and the notes that go under it.
pub(super) fn sheet(benchmark: &Benchmark, device: usize) -> Option<(Table, Vec<String>)> {
    let states = benchmark.states.iter().filter(|state| state.device == device);
    let states: Vec<_> =
        states.filter_map(|state| Some((state, state.report.measurement()?.breakdown.as_ref()?))).collect();
    let rows: Vec<_> = states
        .iter()
        .flat_map(|&(state, pass)| pass.regions.iter().map(move |row| (state, pass.calls as f64, row)))
        .collect();
    let per_call = |heading, total_ns: fn(&crate::RegionRow) -> Option<u64>| {
        Column::numbers(
            heading,
            rows.iter().map(|&(_, calls, row)| time(total_ns(row).map(|ns| ns as f64 / calls), row.estimated)),
        )
    };
    let mut keys = vec![
        Column::text("State", rows.iter().map(|(state, ..)| State::label(&state.point))),
        Column::text("Region", rows.iter().map(|(.., row)| regions::indented(row))),
    ];
    let calls = rows.iter().map(|&(_, calls, row)| match row.calls as f64 / calls {
        each if each.fract() == 0.0 => each.to_string(),
        each => units::decimal(each, ""),
    });
    let mut values = vec![
        Column::text("On", states.iter().flat_map(|(_, pass)| regions::places(&pass.regions))),
        Column::numbers("Calls", calls),
        Column::numbers("Median", rows.iter().map(|(.., row)| time(row.span_median_ns.map(|ns| ns as f64), false))),
        per_call("Total", |row| row.span_total_ns),
        per_call("Self", |row| row.span_self_ns),
        per_call("Busy", |row| row.busy_total_ns),
    ];
    keys.retain(|column| !column.is_blank());
    values.retain(|column| !column.is_blank());
    let mut notes =
        vec!["Regions were timed in a separate pass. Calls and totals are for one call of the work.".to_owned()];
    notes.extend(regions::notes(rows.iter().map(|&(.., row)| row)));
    for note in states.iter().flat_map(|(_, pass)| &pass.notes) {
        notes.extend((!notes.contains(note)).then(|| note.clone()));
    }
    (!rows.is_empty()).then_some((Table { keys, values }, notes))
}
