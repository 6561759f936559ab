//! Results for a terminal. The text has colour codes, which the stream strips where they are unwanted.

use anstyle::{AnsiColor, Style};
use base::{TERMINAL_WIDTH, escape};

use super::{activities, breakdown, explanations, states};
use crate::{Benchmark, Device};

pub const BOLD: Style = Style::new().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const FAILURE: Style = AnsiColor::Red.on_default().bold();

/// Escapes `text` and wraps it to the terminal's width, after `label`.
pub fn paragraph(label: &str, text: &str) -> String {
    let indent = " ".repeat(textwrap::core::display_width(label));
    let options = textwrap::Options::new(TERMINAL_WIDTH).initial_indent(label).subsequent_indent(&indent);
    textwrap::fill(&escape::terminal_lines(text, ""), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

pub fn benchmark(benchmark: &Benchmark, device: &Device) -> String {
    let sheet = states::sheet(benchmark, device.id);
    let title = paragraph("", &escape::terminal(&format!("{} on {device}", benchmark.name)));
    let mut text = format!("{BOLD}{title}{BOLD:#}\n{}", sheet.table.terminal());
    for (index, note) in sheet.notes.iter().enumerate() {
        let style = if note.is_failure { FAILURE } else { WARNING };
        text += &format!("{style}{}{style:#}\n", paragraph(&format!("  {}. ", index + 1), &note.text));
    }
    text.extend(activities::table(benchmark, device.id).map(|table| format!("\n{}", table.terminal())));
    if let Some((table, notes)) = breakdown::sheet(benchmark, device.id) {
        text += &format!("\n{}", table.terminal());
        text.extend(notes.iter().map(|note| paragraph("  ", &escape::terminal(note)) + "\n"));
    }
    if let Some(sheet) = explanations::sheet(benchmark, device.id) {
        text.extend(sheet.tables.iter().map(|(_, table)| format!("\n{}", table.terminal())));
        let lines: Vec<_> = sheet.findings.iter().chain(&sheet.remarks).collect();
        text.extend((!lines.is_empty()).then_some("\n"));
        text.extend(lines.into_iter().map(|line| paragraph("  - ", &escape::terminal(line)) + "\n"));
    }
    text + "\n"
}
