//! A comparison for a terminal, and as Markdown.

use std::collections::HashMap;

use anstyle::AnsiColor;

use super::terminal::{BOLD, FAILURE, WARNING, paragraph};
use crate::render::table::{Column, Table};
use crate::render::{escape, units};
use crate::results::compare::{Change, Comparison, Finding, Row, Verdict};
use crate::sorted;

/// `+5.02%`.
pub(crate) fn signed(share: f64) -> String {
    format!("{}{}", if share <= -0.00005 { "-" } else { "+" }, units::percent(share.abs()))
}

/// `+3.10% to +6.94%`.
pub(crate) fn interval(change: &Change) -> String {
    format!("{} to {}", signed(change.low), signed(change.high))
}

/// One sentence with the outcome and the counts.
pub(crate) fn summary(comparison: &Comparison) -> String {
    let verdicts = [Verdict::Slower, Verdict::Faster, Verdict::Unsure, Verdict::Same];
    let mut counts: Vec<_> = verdicts.into_iter().map(|verdict| (verdict.name(), comparison.count(verdict))).collect();
    for row in uncompared(comparison) {
        match counts.iter_mut().find(|(name, _)| *name == row.finding.name()) {
            Some((_, count)) => *count += 1,
            None => counts.push((row.finding.name(), 1)),
        }
    }
    let counts: Vec<_> = counts.iter().map(|(name, count)| format!("{count} {name}")).collect();
    let outcome = if comparison.is_regression() { "Regression" } else { "No regression" };
    let threshold = (comparison.threshold * 1e8).round() / 1e6;
    format!("{outcome} at a threshold of {threshold}%: {}.", counts.join(", "))
}

/// A titled table for each benchmark on each device, with a line for each time that was compared.
pub(crate) fn tables(comparison: &Comparison) -> Vec<(String, Table)> {
    let (mut groups, mut positions) = (Vec::<Vec<(&Row, &Change)>>::new(), HashMap::new());
    for row in comparison.rows.iter().filter(|row| row.finding.verdict().is_some()) {
        let axes: Vec<_> = row.point.iter().map(|at| &at.axis).collect();
        let position = *positions.entry((&row.benchmark, &row.device, axes)).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].extend(row.finding.changes().iter().map(|change| (row, change)));
    }
    groups.iter().map(|lines| (format!("{} on {}", lines[0].0.benchmark, lines[0].0.device), table(lines))).collect()
}

fn table(lines: &[(&Row, &Change)]) -> Table {
    let axis = |(index, first): (usize, &crate::results::Coordinate)| {
        let cells = lines.iter().map(|(row, _)| row.point[index].kind.show(&row.point[index].value));
        Column { is_numeric: !matches!(first.value, crate::Value::Text(_)), ..Column::text(&first.axis, cells) }
    };
    let cells = |cell: fn(&Change) -> String| lines.iter().map(move |(_, change)| cell(change));
    let mut keys: Vec<_> = lines[0].0.point.iter().enumerate().map(axis).collect();
    keys.push(Column::text("Time", cells(|change| change.kind.name().into())));
    let values = vec![
        Column::numbers("Old", cells(|change| units::time(change.old_s))),
        Column::numbers("New", cells(|change| units::time(change.new_s))),
        Column::numbers("Change", cells(|change| signed(change.share()))),
        Column::numbers("Interval", cells(interval)),
        Column::text("Verdict", cells(|change| change.verdict.name().into())),
    ];
    Table { keys, values }
}

fn uncompared(comparison: &Comparison) -> impl Iterator<Item = &Row> {
    comparison.rows.iter().filter(|row| !matches!(row.finding, Finding::Compared(_)))
}

/// Why some verdicts are not what their changes suggest, and how to get a firmer one.
pub(crate) fn notes(comparison: &Comparison) -> Vec<String> {
    const REMEDY: &str = "More runs on each side, or `--against` with more `--workers`, narrow the intervals.";
    let changes = || comparison.rows.iter().flat_map(|row| row.finding.changes());
    let is_under_floor = |it: &&Change| it.verdict == Verdict::Same && it.share().abs() > comparison.threshold;
    let mut notes = Vec::new();
    if changes().any(|change| is_under_floor(&change)) {
        let times = units::count(changes().filter(is_under_floor).count(), "time");
        notes.push(format!(
            "{times} moved by more than the threshold, but no more than unchanged work that short does between \
             processes. That counts as the same."
        ));
    }
    if comparison.count(Verdict::Unsure) > 0 {
        notes.push("Unsure means that the noise could hide a change that matters. It is not a regression.".into());
    }
    if let Some(last) = notes.last_mut() {
        *last += &format!(" {REMEDY}");
    }
    notes
}

/// What a reader must not miss in a long comparison: all but the same, regressions last.
fn notable(comparison: &Comparison) -> Vec<&Row> {
    let is_notable = |row: &&Row| !matches!(row.finding.verdict(), Some(Verdict::Same | Verdict::Unsure));
    let mut rows: Vec<_> = comparison.rows.iter().filter(is_notable).collect();
    tiny_sort::stable::sort_by_key(&mut rows, |row| (row.finding.is_regression(), row.finding.name()));
    rows
}

/// The row's name, with its changed times or its reason.
fn describe(row: &Row) -> String {
    let changed = row.finding.changes().iter().filter(|change| change.verdict >= Verdict::Faster);
    let changed: Vec<_> = changed.map(|change| format!("{} {}", change.kind.name(), signed(change.share()))).collect();
    let name = escape::terminal(&row.to_string());
    match row.finding.reason() {
        Some(reason) => format!("{name}: {reason}"),
        None if changed.is_empty() => name,
        None => format!("{name}: {}", changed.join(", ")),
    }
}

/// The text has colour codes. What matters most comes last, where the eye lands.
pub(crate) fn terminal(comparison: &Comparison) -> String {
    details(comparison) + &conclusion(comparison)
}

/// The tables, with colour codes.
pub(crate) fn details(comparison: &Comparison) -> String {
    let good = AnsiColor::Green.on_default();
    let mut text = String::new();
    for (title, table) in tables(comparison) {
        text += &format!("{BOLD}{}{BOLD:#}\n", paragraph("", &escape::terminal(&title)));
        for line in table.terminal().lines() {
            let styles = [(Verdict::Slower, FAILURE), (Verdict::Faster, good), (Verdict::Unsure, WARNING)];
            let style = styles.into_iter().find(|(verdict, _)| line.ends_with(verdict.name()));
            let style = style.map(|(_, style)| style).unwrap_or_default();
            text += &format!("{style}{line}{style:#}\n");
        }
        text += "\n";
    }
    text
}

/// The warnings, the rows that changed and the summary, with colour codes.
pub(crate) fn conclusion(comparison: &Comparison) -> String {
    let mut text = String::new();
    for warning in &comparison.warnings {
        text += &format!("{WARNING}{}{WARNING:#}\n", paragraph("warning: ", warning));
    }
    for note in notes(comparison) {
        text += &(paragraph("note: ", &note) + "\n");
    }
    for row in notable(comparison) {
        let style = if row.finding.is_regression() { FAILURE } else { anstyle::Style::new() };
        text += &format!("{style}{}{style:#}\n", paragraph(&format!("{}: ", row.finding.name()), &describe(row)));
    }
    let style = if comparison.is_regression() { FAILURE } else { BOLD };
    text + &format!("{style}{}{style:#}\n", paragraph("", &summary(comparison)))
}

/// A section for a pull request. What matters most comes first.
pub(crate) fn markdown(comparison: &Comparison) -> String {
    let mut text = format!("# Comparison\n\n**{}**\n", summary(comparison));
    let rows = notable(comparison).into_iter().rev().map(|row| (row.finding.name(), describe(row)));
    let items = rows.chain(comparison.warnings.iter().map(|warning| ("warning", warning.clone())));
    let items = items.chain(notes(comparison).into_iter().map(|note| ("note", note)));
    for (index, (label, item)) in items.enumerate() {
        text += &format!("{}- **{label}:** {}\n", if index == 0 { "\n" } else { "" }, escape::markdown_lines(&item));
    }
    for (title, table) in tables(comparison) {
        text += &format!("\n## {}\n\n{}", escape::markdown(&title), table.markdown());
    }
    text
}

/// For scripts. Changes and the threshold are shares: 0.02 is 2 %.
pub(crate) fn json(comparison: &Comparison, to: &mut dyn std::io::Write) -> std::io::Result<()> {
    use serde_json::json;

    let head = [
        ("format_version", json!(1)),
        ("regression", json!(comparison.is_regression())),
        ("threshold", json!(comparison.threshold)),
        ("warnings", json!(comparison.warnings)),
    ];
    write!(to, "{{{}\"states\":[", head.map(|(key, value)| format!("\"{key}\":{value},")).concat())?;
    for (index, row) in comparison.rows.iter().enumerate() {
        let times = row.finding.changes().iter().map(|it| {
            let time = json!({
                "old_s": it.old_s, "new_s": it.new_s, "change": it.share(), "low": it.low, "high": it.high,
                "verdict": it.verdict.name(),
            });
            (it.kind.name().to_owned(), time)
        });
        let axes = row.point.iter().map(|at| (at.axis.clone(), json!(at.value.to_string())));
        let state = json!({
            "benchmark": row.benchmark, "device": row.device, "axes": sorted::map(axes),
            "finding": row.finding.name(), "reason": row.finding.reason(), "times": sorted::map(times),
        });
        write!(to, "{}\n{state}", if index == 0 { "" } else { "," })?;
    }
    writeln!(to, "\n]}}")
}
