//! Results as Markdown.

use super::{activities, escape, states};
use crate::results::Run;

pub(crate) fn run(run: &Run) -> String {
    let mut text = String::from("# Benchmark results\n");
    for benchmark in run.benchmarks.iter().filter(|benchmark| !benchmark.states.is_empty()) {
        text += &format!("\n## {}\n", escape::markdown(&benchmark.name));
        for device in benchmark.device_ids().into_iter().filter_map(|id| run.device(id)) {
            let sheet = states::sheet(benchmark, device.id);
            text += &format!("\n### {}\n\n{}", escape::markdown(&device.to_string()), sheet.table.markdown());
            for (index, note) in sheet.notes.iter().enumerate() {
                let lines: Vec<_> = note.text.lines().map(escape::markdown).collect();
                text += &format!("{}{}. {}\n", if index == 0 { "\n" } else { "" }, index + 1, lines.join("<br>"));
            }
            text.extend(activities::table(benchmark, device.id).map(|table| format!("\n{}", table.markdown())));
        }
    }
    text
}
