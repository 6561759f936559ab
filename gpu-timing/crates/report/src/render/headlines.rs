//! The summary that ends a run: each headline's best figure on each device.

use base::{Column, Table, escape, units};
use results::{DoubtKind, Figure, Headline, Report};

use super::terminal::{BOLD, paragraph};
use crate::{Device, Run, State};

/// Empty if no state has a headline.
pub fn terminal(run: &Run) -> String {
    let Some((table, devices)) = sheet(run) else { return String::new() };
    let legend: String = devices.iter().map(|device| paragraph("  ", &escape::terminal(device)) + "\n").collect();
    format!("{BOLD}Summary{BOLD:#}\n{}{legend}\n", table.terminal())
}

/// With the devices' whole names as its headings.
pub(super) fn wide(run: &Run) -> Option<Table> {
    let (mut table, devices) = sheet(run)?;
    table.keys[0].heading = "Best".into();
    table.values.iter_mut().zip(devices).for_each(|(column, device)| column.heading = device);
    Some(table)
}

/// The table, and the devices that its columns are for.
fn sheet(run: &Run) -> Option<(Table, Vec<String>)> {
    let (headlines, devices) = best(run);
    let (mut legend, mut values) = (Vec::new(), Vec::new());
    for (device, states) in devices {
        let figures = states.into_iter().map(|best| best.map(|(_, text)| text).unwrap_or_default());
        values.push(Column::numbers(&format!("[{}] {}", device.id, device.info.backend), figures));
        legend.push(device.to_string());
    }
    if values.iter().all(Column::is_blank) {
        return None;
    }
    let keys = vec![Column::text("", headlines.iter().map(|headline| headline.label.clone()))];
    Some((Table { keys, values }, legend))
}

/// A device, and for each headline its best state with that state's figure.
type Best<'a> = (&'a Device, Vec<Option<(&'a State, String)>>);

/// The table's rows and columns.
pub(super) fn best(run: &Run) -> (Vec<&Headline>, Vec<Best<'_>>) {
    let found: Vec<_> =
        run.all_states().filter_map(|state| Some((state, state.report.workload.headline.as_ref()?))).collect();
    let mut headlines = Vec::new();
    for &(_, headline) in &found {
        if !headlines.contains(&headline) {
            headlines.push(headline);
        }
    }
    let mut devices = Vec::new();
    for device in run.devices.iter().filter(|device| found.iter().any(|(state, _)| state.device == device.id)) {
        let best = headlines.iter().map(|&wanted| {
            let states = found.iter().filter(|&&(state, headline)| state.device == device.id && headline == wanted);
            let figures = states.filter_map(|&(state, _)| Some((state, figure(&state.report, wanted.figure)?)));
            figures.max_by(|(_, a), (_, b)| a.0.total_cmp(&b.0)).map(|(state, (_, text))| (state, text))
        });
        devices.push((device, best.collect()));
    }
    (headlines, devices)
}

/// A merit, of which more is better, and the figure's text.
fn figure(report: &Report, figure: Figure) -> Option<(f64, String)> {
    let measurement = report.measurement().filter(|it| !it.has_doubt(DoubtKind::Unaccounted))?;
    let (seconds, rates) = (measurement.cold.quoted_s(), report.rates);
    let rate = |rate: Option<f64>, unit| rate.map(|rate| (rate, units::decimal(rate, unit)));
    match figure {
        Figure::TimePerItem => rates.items_per_second.map(|rate| (rate, units::time(1.0 / rate))),
        Figure::ItemsPerSecond => rate(rates.items_per_second, "/s"),
        Figure::ItemsAsBytesPerSecond => rate(rates.items_per_second, "B/s"),
        Figure::BytesPerSecond => rate(rates.bytes_per_second, "B/s"),
        Figure::FlopsPerSecond => rate(rates.flops_per_second, "FLOP/s"),
        _ => Some((-seconds, units::time(seconds))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use results::{Rates, Status};

    #[test]
    fn each_rate_has_its_unit() {
        let rates = Rates { items_per_second: Some(42e9), bytes_per_second: Some(3e12), ..Rates::default() };
        let report = Report { rates, ..Status::Measured(Box::default()).into() };
        let figures = [Figure::ItemsPerSecond, Figure::ItemsAsBytesPerSecond, Figure::BytesPerSecond];
        assert_eq!(figures.map(|it| figure(&report, it).unwrap().1), ["42.00 G/s", "42.00 GB/s", "3.000 TB/s"]);
    }
}
