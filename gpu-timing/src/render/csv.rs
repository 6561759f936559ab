//! Results as CSV: one row a state, with nvbench's column names where it has them.

use std::collections::HashMap;
use std::io;

use super::escape::spreadsheet;
use crate::results::{Benchmark, Run, State, Value};

/// A column is known by its source too, so that an axis named `Noise` has a column of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Source {
    Identity,
    Axis,
    Result,
    User,
}

pub(crate) fn write(run: &Run, to: impl io::Write) -> io::Result<()> {
    let rows = || {
        run.benchmarks
            .iter()
            .flat_map(|benchmark| benchmark.states.iter().map(move |state| cells(run, benchmark, state)))
    };
    let (mut columns, mut positions) = (Vec::new(), HashMap::new());
    for (column, _) in rows().flatten() {
        positions.entry(column).or_insert_with_key(|column| columns.push(column.clone()));
    }
    columns.sort_by_key(|(source, _)| *source);

    let mut writer = csv::Writer::from_writer(to);
    if !columns.is_empty() {
        writer.write_record(columns.iter().map(|(_, heading)| spreadsheet(heading)))?;
    }
    for row in rows() {
        let row: HashMap<_, _> = row.into_iter().collect();
        writer.write_record(columns.iter().map(|column| match row.get(column) {
            Some(Some(Value::Text(text))) => spreadsheet(text),
            Some(Some(number)) => number.to_string(),
            _ => String::new(),
        }))?;
    }
    writer.flush()
}

fn cells(run: &Run, benchmark: &Benchmark, state: &State) -> Vec<((Source, String), Option<Value>)> {
    let mut cells = Vec::new();
    let mut add = |source, heading: &str, value: Option<Value>| cells.push(((source, heading.to_owned()), value));
    add(Source::Identity, "Benchmark", Some(benchmark.name.as_str().into()));
    add(Source::Identity, "Device", Some(state.device.into()));
    add(Source::Identity, "Device Name", run.device(state.device).map(|device| device.info.name.as_str().into()));
    for at in &state.point {
        if at.kind.exponent(&at.value).is_some() {
            add(Source::Axis, &format!("{} (pow2)", at.axis), Some(at.kind.show(&at.value).into()));
        }
        add(Source::Axis, &at.axis, Some(at.value.clone()));
    }

    let (report, measurement) = (&state.report, state.report.measurement());
    let (cold, hot) = (measurement.map(|times| &times.cold), measurement.and_then(|times| times.hot.as_ref()));
    let mean_on = |host| measurement.filter(|times| times.on_host == host).map(|times| times.cold.mean_s);
    add(Source::Result, "Skipped", Some(if measurement.is_some() { "No" } else { "Yes" }.into()));
    add(Source::Result, "Samples", cold.map(|cold| cold.count.into()));
    for (heading, value) in [
        ("CPU Time (sec)", mean_on(true)),
        ("GPU Time (sec)", mean_on(false)),
        ("Noise", cold.and_then(|cold| cold.noise())),
        ("Median (sec)", cold.map(|cold| cold.median_s)),
        ("Median Low (sec)", cold.and_then(|cold| Some(cold.interval?.low_s))),
        ("Median High (sec)", cold.and_then(|cold| Some(cold.interval?.high_s))),
        ("Elem/s (elem/sec)", report.rates.items_per_second),
        ("GlobalMem BW (bytes/sec)", report.rates.bytes_per_second),
        ("BWUtil", report.rates.share_of_peak_bandwidth),
        ("FLOP/s", report.rates.flops_per_second),
        ("Batch GPU (sec)", hot.map(|hot| hot.mean_s)),
        ("Batch Median (sec)", hot.map(|hot| hot.median_s)),
        ("Graph Median (sec)", measurement.and_then(|times| Some(times.graph.as_ref()?.median_s))),
        ("Clock Rate (Hz)", measurement.and_then(|times| times.clock_hz)),
    ] {
        add(Source::Result, heading, value.map(Value::from));
    }
    let doubts = measurement.map(|times| times.doubts.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
    add(Source::Result, "Backend", Some(state.backend.as_str().into()));
    add(Source::Result, "Status", Some(report.status.name().into()));
    add(Source::Result, "Notes", doubts.as_deref().or(report.status.reason()).map(Value::from));
    for (name, value) in &report.columns {
        add(Source::User, name, Some(value.clone()));
    }
    cells
}
