//! Tests by devices, as Markdown for a driver's bug report.

use base::{Column, Table, escape};
use litemap::LiteMap;
use report::Device;

use super::cases::Case;
use super::verdict::Verdict;

/// Distinct texts, in the order of their first use.
#[derive(Default)]
struct Distinct(Vec<String>);

impl Distinct {
    fn position(&mut self, text: String) -> usize {
        self.0.iter().position(|known| *known == text).unwrap_or_else(|| {
            self.0.push(text);
            self.0.len() - 1
        })
    }
}

pub(super) fn markdown(judged: &[(Case, Verdict)]) -> String {
    let (mut tests, mut notes) = (Distinct::default(), Distinct::default());
    // A backend with no device has a column too, after those of the devices.
    let mut columns = LiteMap::<(usize, String), LiteMap<usize, String>>::new();
    for (case, verdict) in judged {
        let (word, note) = match verdict {
            Verdict::Passed(pass) => (format!("ok, {pass}"), pass.skipped.clone()),
            Verdict::Ignored(reason) => ("ignored".into(), Some(reason.clone())),
            Verdict::Deviated(reason) => ("known deviation".into(), Some(reason.clone())),
            Verdict::Failed(cause) => ("FAILED".into(), Some(cause.clone())),
        };
        let mark = note.map(|note| format!(" ({})", notes.position(note) + 1)).unwrap_or_default();
        let backend = case.definition.backend;
        let key = case.device.as_ref().map_or((usize::MAX, backend.into()), |device| (device.id, label(device)));
        columns.entry(key).or_default().insert(tests.position(case.function()), word + &mark);
    }
    let column = |((_, heading), cells): (&(usize, String), &LiteMap<usize, String>)| {
        Column::text(heading, (0..tests.0.len()).map(|row| cells.get(&row).cloned().unwrap_or_default()))
    };
    let table =
        Table { keys: vec![Column::text("Test", tests.0.clone())], values: columns.iter().map(column).collect() };

    table.markdown() + &escape::markdown_footnotes(notes.0.iter()) + &devices(judged)
}

/// As in the names of cases.
fn label(device: &Device) -> String {
    format!("{}{}", device.info.backend, device.info.index)
}

fn devices(judged: &[(Case, Verdict)]) -> String {
    let mut devices = LiteMap::<_, _>::new();
    for device in judged.iter().filter_map(|(case, _)| case.device.as_ref()) {
        devices.insert(device.id, device);
    }
    let column = |heading, cell: fn(&Device) -> String| Column::text(heading, devices.values().copied().map(cell));
    let values = vec![
        column("Name", |device| device.info.name.clone()),
        column("Driver", |device| device.info.driver.clone()),
        column("Advertises", |device| {
            device.info.capabilities.iter().map(|each| each.name()).collect::<Vec<_>>().join(", ")
        }),
    ];
    let table = Table { keys: vec![column("Device", label)], values };
    let table = if devices.is_empty() { String::new() } else { format!("\n{}", table.markdown()) };
    let (version, system, processor) = (env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    format!(
        "{table}\ngpu-timing {version} on {system}, {processor}. A time is the whole test's, on the device's clock.\n"
    )
}
