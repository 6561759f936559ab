//! Devices and axes, for `--list`.

use base::{DeviceInfo, escape, first_few, units};
use results::Axis;

use super::terminal::{BOLD, paragraph};
use crate::Device;

const VALUES_SHOWN: usize = 24;

pub(super) fn facts(info: &DeviceInfo) -> String {
    let facts = [
        Some(info.driver.clone()).filter(|driver| !driver.is_empty()),
        info.compute_units.map(|count| units::count(count as usize, "compute unit")),
        info.clock_hz.map(|hz| format!("{} MHz", hz / 1_000_000)),
        info.memory_bytes.map(|bytes| format!("{} of memory", units::bytes(bytes))),
        info.peak_bytes_per_second.map(|rate| format!("{} at peak", units::decimal(rate as f64, "B/s"))),
        info.cache_bytes.map(|bytes| format!("{} of cache", units::bytes(bytes))),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn device(device: &Device) -> String {
    let (info, facts) = (&device.info, facts(&device.info));
    let capabilities = info.capabilities.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let title = escape::terminal(&device.to_string());
    format!("  {BOLD}{title}{BOLD:#}\n{}\n{}\n", paragraph("      ", &facts), paragraph("      ", &capabilities))
}

pub fn axis(axis: &Axis) -> String {
    let values = first_few(axis.values.iter().map(|value| axis.kind.show(value)), VALUES_SHOWN);
    paragraph("      ", &escape::terminal(&format!("{}: {values}", axis.name))) + "\n"
}
