//! Tables, row by row, as the page lays them out.

use crate::render::results::comparison;
use crate::render::table::{Column, Table};
use crate::render::{escape, units};
use crate::results::State;
use crate::results::compare::{Change, Comparison, Row as Compared};

pub(super) struct Grid {
    pub columns: Vec<Heading>,
    pub rows: Vec<Row>,
}

pub(super) struct Heading {
    pub text: String,
    /// For the heading and the cells under it.
    pub class: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Row {
    pub cells: Vec<String>,
    /// A class of the style sheet.
    pub tone: &'static str,
    /// The position of its state in the benchmark's plot.
    pub state: Option<usize>,
    /// In a tree, how many rows it is inside.
    pub depth: Option<usize>,
    /// In a tree, the length of its bar.
    pub percent: f64,
}

impl From<Table> for Grid {
    fn from(table: Table) -> Self {
        let columns: Vec<_> = table.keys.into_iter().chain(table.values).collect();
        let rows = (0..columns.first().map_or(0, |column| column.cells.len())).map(|row| Row {
            cells: columns.iter().map(|column| escape::terminal(&column.cells[row])).collect(),
            ..Row::default()
        });
        let heading = |column: &Column| Heading {
            text: escape::terminal(&column.heading),
            class: (!column.is_numeric).then_some("text"),
        };
        Self { columns: columns.iter().map(heading).collect(), rows: rows.collect() }
    }
}

impl Grid {
    /// Shows the first column as a tree. Each row of `table` has a path, and a size for its bar.
    pub fn tree<'a>(table: Table, rows: impl Iterator<Item = (&'a [String], f64)> + Clone) -> Self {
        let mut grid = Self::from(table);
        let largest = rows.clone().map(|(_, size)| size).fold(f64::MIN_POSITIVE, f64::max);
        for (row, (path, size)) in grid.rows.iter_mut().zip(rows) {
            row.cells[0] = escape::terminal(path.last().map_or("", String::as_str));
            (row.depth, row.percent) = (Some(path.len().saturating_sub(1)), (size / largest * 1e3).round() / 10.0);
        }
        grid
    }

    /// A row for each time that was compared and each state that was not, the worst first.
    pub fn comparison(compared: &Comparison) -> Self {
        let mut lines: Vec<(&Compared, Option<&Change>)> = Vec::new();
        for row in &compared.rows {
            lines.extend(row.finding.changes().iter().map(|change| (row, Some(change))));
            lines.extend(row.finding.changes().is_empty().then_some((row, None)));
        }
        let verdict =
            |&(row, change): &(&Compared, Option<&Change>)| change.map_or(row.finding.name(), |it| it.verdict.name());
        let tone = |line: &(&Compared, Option<&Change>)| match verdict(line) {
            "same" => "",
            "faster" => "good",
            "slower" | "now fails" => "bad",
            _ => "doubtful",
        };
        tiny_sort::stable::sort_by_key(&mut lines, |line| {
            ["bad", "good", "doubtful", ""].iter().position(|known| *known == tone(line))
        });
        let text =
            |heading, cell: fn(&Compared) -> String| Column::text(heading, lines.iter().map(|(row, _)| cell(row)));
        let numbers = |heading, cell: fn(&Change) -> String| {
            Column::numbers(heading, lines.iter().map(|(_, change)| change.map(cell).unwrap_or_default()))
        };
        let mut values = vec![
            Column::text("Verdict", lines.iter().map(|line| verdict(line).to_owned())),
            numbers("Change", |change| comparison::signed(change.share())),
            text("Name", |row| format!("{} {}", row.benchmark, State::label(&row.point)).trim_end().to_owned()),
            Column { is_numeric: false, ..numbers("Time", |change| change.kind.name().into()) },
            numbers("Interval", comparison::interval),
            numbers("Old", |change| units::time(change.old_s)),
            numbers("New", |change| units::time(change.new_s)),
            text("Device", |row| row.device.clone()),
            text("Reason", |row| row.finding.reason().unwrap_or_default().to_owned()),
        ];
        values.retain(|column| !column.is_blank());
        let mut grid = Self::from(Table { keys: Vec::new(), values });
        grid.rows.iter_mut().zip(&lines).for_each(|(row, line)| row.tone = tone(line));
        grid
    }
}
