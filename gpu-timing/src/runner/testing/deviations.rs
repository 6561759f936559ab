//! Known deviations: which apply to a case, and whether they still hold.

use base::{Result, bail, suggest};
use report::Device;

use crate::registry::{Deviation, Entry};
use crate::suite::Definition;

/// Refuses a deviation that could never apply, or that would excuse anything.
pub(super) fn check() -> Result<()> {
    let names = || inventory::iter::<Entry>().map(Entry::full_name);
    for known in inventory::iter::<Deviation>() {
        let place = format!("the known deviation at {}:{}", known.file, known.line);
        if !names().any(|name| name == known.test) {
            bail!("{place} is for `{}`, which is no test: {}", known.test, suggest::nearest(known.test, names()));
        }
        let fields = [("driver", known.driver), ("fails_with", known.fails_with), ("reason", known.reason)];
        if let Some((key, _)) = fields.iter().find(|(_, text)| text.trim().is_empty()) {
            bail!("{place} has an empty `{key}`: fill it in");
        }
    }
    Ok(())
}

/// Those listed for this function on this device, in the order of the source.
pub(super) fn of(definition: &Definition, device: &Device) -> Vec<&'static Deviation> {
    let applies = |known: &&Deviation| known.test == definition.name && is_of(known.driver, &device.info.driver);
    let mut found: Vec<_> = inventory::iter::<Deviation>().filter(applies).collect();
    tiny_sort::stable::sort_by_key(&mut found, |known| (known.file, known.line));
    found
}

/// Whether `driver` holds `part`. A version ends where its number does, so `3.1` is not `3.10`.
fn is_of(part: &str, driver: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    driver
        .match_indices(part)
        .any(|(at, _)| !(part.ends_with(is_digit) && driver[at + part.len()..].starts_with(is_digit)))
}

#[test]
fn a_version_matches_whole_numbers_only() {
    assert!(is_of("PoCL 3.1", "PoCL 3.1+debian") && is_of("PoCL 3", "PoCL 3.1") && is_of("PoCL ", "PoCL 3.1"));
    assert!(!is_of("PoCL 3.1", "PoCL 3.10") && !is_of("PoCL 3.1", "PoCL 7.1"));
}
