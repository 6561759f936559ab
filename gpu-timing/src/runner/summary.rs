//! The lines that end a run.

use std::time::Duration;

use base::{escape, first_few, units};
use device::backends;
use report::render::terminal::{FAILURE, paragraph};
use report::{Run, State};
use results::Status;

use crate::suite::Selection;
use crate::suite::devices::Inventory;

const NAMES_SHOWN: usize = 6;

/// What could not run for want of a device, and how to get one. It also names broken platforms.
pub(super) fn missing_devices(selections: &[Selection], inventory: &Inventory) -> String {
    let mut text = String::new();
    for backend in backends::names() {
        let wants = |selection: &&Selection| {
            selection.devices.is_default() && selection.parts.iter().any(|part| part.backend == backend)
        };
        let wanting: Vec<_> = selections.iter().filter(wants).collect();
        let names =
            first_few(wanting.iter().map(|selection| escape::terminal(selection.name()).to_string()), NAMES_SHOWN);
        let line = match (wanting.is_empty(), inventory.of(backend).next()) {
            (false, None) => format!("Skipped on {backend} ({names}): {}.", inventory.absence(backend)),
            (false, Some(_)) if inventory.problems.iter().any(|(of, _)| *of == backend) => {
                format!("Some {backend} devices are missing: {}.", inventory.absence(backend))
            }
            _ => continue,
        };
        text += &(paragraph("", &line) + "\n");
    }
    text
}

pub(super) fn left_out(names: &[&str]) -> String {
    if names.is_empty() {
        return String::new();
    }
    let names = escape::terminal(&names.join(", "));
    paragraph("", &format!("These run only when selected by name or tag (see `--list`): {names}.")) + "\n"
}

pub(super) fn counts(run: &Run, resumed: usize, elapsed: Duration) -> String {
    let [measured, skipped, failed] = ["measured", "skipped", "failed"].map(|status| run.count(status));
    let mut text = format!("{} measured", units::count(measured, "state"));
    if skipped > 0 {
        text += &format!(", {skipped} skipped");
    }
    if failed > 0 {
        text += &format!(", {FAILURE}{failed} failed{FAILURE:#}");
    }
    let resumed = if resumed > 0 { format!(" ({resumed} from the earlier run)") } else { String::new() };
    format!("{text}{resumed} in {:.1} s.\n", elapsed.as_secs_f64())
}

/// The failures, for a run that printed no tables.
pub(super) fn failures(run: &Run) -> String {
    let mut text = String::new();
    for benchmark in &run.benchmarks {
        for state in &benchmark.states {
            if let Status::Failed(cause) = &state.report.status {
                let which = escape::terminal(&format!(
                    "{} Device={} {}",
                    benchmark.name,
                    state.device,
                    State::label(&state.point)
                ));
                text += &format!(
                    "{FAILURE}failed:{FAILURE:#} {}: {}\n",
                    which.trim_end(),
                    escape::terminal_lines(cause, "  ")
                );
            }
        }
    }
    text
}
