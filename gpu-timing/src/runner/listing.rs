//! `--list` and its JSON forms.

use base::{Result, escape, units};
use report::render::list;
use report::render::terminal::{BOLD, paragraph};
use report::{Run, file};

use super::console::Console;
use super::flags::List;
use crate::suite::devices::Inventory;
use crate::suite::{Selection, plan};

/// `run` has the selected benchmarks, with no states.
pub(super) fn print(
    form: List,
    mut run: Run,
    selections: &[Selection],
    inventory: &Inventory,
    console: &mut Console,
) -> Result<()> {
    match form {
        List::Text => return console.print(&(devices(inventory) + &benchmarks(&run, selections))),
        List::JsonDevices => run.benchmarks.clear(),
        List::JsonBenchmarks => {}
    }
    console.write(|stdout| file::write(&run, None, stdout))
}

pub fn devices(inventory: &Inventory) -> String {
    let mut text = String::from("Devices:\n");
    text.extend(inventory.devices.iter().map(list::device));
    text.extend(
        inventory.problems.iter().map(|(backend, problem)| paragraph(&format!("  {backend}: "), problem) + "\n"),
    );
    text
}

fn benchmarks(run: &Run, selections: &[Selection]) -> String {
    let mut text = String::from("\nBenchmarks:\n");
    for (benchmark, selection) in run.benchmarks.iter().zip(selections) {
        let parts = selection.parts.iter().map(|part| {
            let requires: Vec<_> = part.requires.iter().map(ToString::to_string).collect();
            let with = if requires.is_empty() { String::new() } else { format!(" with {}", requires.join(" and ")) };
            format!("{} on {}{with}", units::count(plan::count(&part.dimensions), "state"), part.backend)
        });
        let mut tags: Vec<_> = selection.parts.iter().flat_map(|part| part.tags.iter().copied()).collect();
        tiny_sort::stable::sort(&mut tags);
        tags.dedup();
        let tags = if tags.is_empty() { String::new() } else { format!("; tags: {}", tags.join(", ")) };
        let when = if selection.parts.iter().any(|part| part.on_request) { "; runs only when selected" } else { "" };
        let about = escape::terminal(&(parts.collect::<Vec<_>>().join(", ") + &tags + when));
        text += &format!(
            "  {BOLD}[{}] {}{BOLD:#}\n{}\n",
            selection.index,
            escape::terminal(&benchmark.name),
            paragraph("      ", &about)
        );
        text.extend(benchmark.axes.iter().map(list::axis));
    }
    text
}
