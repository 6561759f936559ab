//! The summary that ends a run: each headline's best figure on each device.

use super::terminal::{BOLD, paragraph};
use crate::render::table::{Column, Table};
use crate::render::{escape, units};
use crate::results::{DoubtKind, Figure, Report, Run};

/// Empty if no state has a headline.
pub(crate) fn terminal(run: &Run) -> String {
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
    let found: Vec<_> = run
        .all_states()
        .filter_map(|state| Some((state.device, state.report.workload.headline.as_ref()?, &state.report)))
        .collect();
    let mut labels = Vec::new();
    for (_, headline, _) in &found {
        if !labels.contains(&headline) {
            labels.push(headline);
        }
    }
    let (mut legend, mut values) = (Vec::new(), Vec::new());
    for device in run.devices.iter().filter(|device| found.iter().any(|(id, ..)| *id == device.id)) {
        let best = labels.iter().map(|&wanted| {
            let reports = found.iter().filter(|(id, headline, _)| *id == device.id && headline == wanted);
            let figures = reports.filter_map(|(.., report)| figure(report, wanted.figure));
            figures.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, text)| text).unwrap_or_default()
        });
        values.push(Column::numbers(&format!("[{}] {}", device.id, device.info.backend), best));
        legend.push(device.to_string());
    }
    if values.iter().all(Column::is_blank) {
        return None;
    }
    let keys = vec![Column::text("", labels.iter().map(|headline| headline.label.clone()))];
    Some((Table { keys, values }, legend))
}

/// A merit, of which more is better, and the figure's text.
fn figure(report: &Report, figure: Figure) -> Option<(f64, String)> {
    let measurement = report.measurement().filter(|it| !it.has_doubt(DoubtKind::Unaccounted))?;
    let (seconds, rates) = (measurement.cold.quoted_s(), report.rates);
    let rate = |rate: Option<f64>, unit| rate.map(|rate| (rate, units::decimal(rate, unit)));
    match figure {
        Figure::Time => Some((-seconds, units::time(seconds))),
        Figure::TimePerItem => rates.items_per_second.map(|rate| (rate, units::time(1.0 / rate))),
        Figure::ItemsPerSecond => rate(rates.items_per_second, "/s"),
        Figure::ItemsAsBytesPerSecond => rate(rates.items_per_second, "B/s"),
        Figure::BytesPerSecond => rate(rates.bytes_per_second, "B/s"),
        Figure::FlopsPerSecond => rate(rates.flops_per_second, "FLOP/s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Rates, Status};

    #[test]
    fn each_rate_has_its_unit() {
        let rates = Rates { items_per_second: Some(42e9), bytes_per_second: Some(3e12), ..Rates::default() };
        let report = Report { rates, ..Status::Measured(Box::default()).into() };
        let figures = [Figure::ItemsPerSecond, Figure::ItemsAsBytesPerSecond, Figure::BytesPerSecond];
        assert_eq!(figures.map(|it| figure(&report, it).unwrap().1), ["42.00 G/s", "42.00 GB/s", "3.000 TB/s"]);
    }
}
