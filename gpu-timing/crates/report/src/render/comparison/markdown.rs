//! A comparison as a pull request's comment. What matters most comes first, and the rest is folded away.

use base::escape;

use super::{Sheet, notable, notes, sheets, summary};
use crate::compare::{Comparison, Row};

/// GitHub refuses a comment of more than 65,536 characters. This leaves room for the lines that close it.
const MOST_BYTES: usize = 60_000;

pub fn markdown(comparison: &Comparison) -> String {
    let item = |label: &str, text: String| format!("- **{label}:** {text}\n");
    let sentences =
        |label: &str, all: &[String]| all.iter().map(|it| item(label, escape::markdown_lines(it))).collect();
    let row_item = |row: &Row| {
        let reason = row.finding.reason().map(escape::markdown_lines).or_else(|| super::changed_times(comparison, row));
        let name = escape::markdown(&row.to_string());
        item(row.finding.name(), reason.map_or(name.clone(), |reason| format!("{name}: {reason}")))
    };
    let fails = |row: &Row| comparison.gate.fails(row);
    let (failing, others): (Vec<_>, Vec<_>) = notable(comparison).into_iter().partition(|row| fails(row));
    let titled = |is_shown: &dyn Fn(&Row) -> bool| {
        let table = |Sheet { title, table, changes }| {
            format!("\n### {}\n\n{}{}", escape::markdown(&title), table.markdown(), escape::markdown_list(&changes))
        };
        sheets(comparison, is_shown).into_iter().map(table).collect::<Vec<_>>()
    };

    let mut comment = Comment { text: format!("# Comparison\n\n**{}**\n\n", summary(comparison)), is_cut: false };
    comment.add(sentences("missing", &comparison.missing));
    comment.add(failing.into_iter().map(row_item).collect());
    comment.add(sentences("warning", &comparison.warnings));
    comment.add(sentences("note", &notes(comparison)));
    comment.add(titled(&fails));
    let rest = [others.into_iter().map(row_item).collect(), titled(&|row| !fails(row))].concat();
    if !rest.is_empty() {
        let count = comparison.rows.iter().filter(|row| !fails(row)).count();
        let what = base::units::count(count, comparison.row_noun);
        comment.text += &format!("\n<details><summary>{what} with no regression</summary>\n\n");
        comment.add(rest);
        comment.text += "\n</details>\n";
    }
    if comment.is_cut {
        comment.text +=
            "\nSome of the comparison is left out, to fit a comment. The page and the JSON have all of it.\n";
    }
    comment.text
}

struct Comment {
    text: String,
    is_cut: bool,
}

impl Comment {
    /// Adds the parts that fit.
    fn add(&mut self, parts: Vec<String>) {
        for part in parts {
            if self.text.len() + part.len() <= MOST_BYTES { self.text += &part } else { self.is_cut = true }
        }
    }
}
