//! Which cases there are, and what running one means.

use std::time::Duration;

use crate::device::{BACKENDS, Capability, Discovery};
use crate::error::{Result, bail, error};
use crate::measure::{Finished, Mode};
use crate::registry::Listed;
use crate::results::{Device, State, Status};
use crate::runner::devices::{self, Choice, Inventory};
use crate::runner::worker::Job;
use crate::runner::{plan, suggest};

/// One function on one device, or on a backend that has none.
pub(super) struct Case {
    pub listed: Listed,
    pub device: Option<Device>,
    /// Set if the case cannot run.
    pub obstacle: Option<Verdict>,
}

#[derive(Debug, Clone)]
pub(super) enum Verdict {
    /// With its time on the device.
    Passed(Duration),
    Ignored(String),
    Failed(String),
}

/// What `GPU_TIMING_REQUIRE` says must be there.
#[derive(Default)]
struct Required {
    backends: Vec<&'static str>,
    capabilities: Vec<Capability>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
}

impl Required {
    fn from_environment() -> Result<Self> {
        let mut required = Self::default();
        for word in
            variable("GPU_TIMING_REQUIRE").unwrap_or_default().split(',').map(str::trim).filter(|word| !word.is_empty())
        {
            // `DeviceEnqueue`, as the attribute has it, is `device-enqueue`.
            let is = |name: &str| name.replace('-', "").eq_ignore_ascii_case(&word.replace(['-', '_'], ""));
            match (
                BACKENDS.into_iter().find(|backend| is(backend)),
                Capability::ALL.iter().find(|capability| is(capability.name())),
            ) {
                (Some(backend), _) => required.backends.push(backend),
                (_, Some(&capability)) => required.capabilities.push(capability),
                _ => {
                    let names = BACKENDS.into_iter().chain(Capability::ALL.iter().map(|capability| capability.name()));
                    bail!(
                        "GPU_TIMING_REQUIRE: `{word}` is no backend or capability: {}",
                        suggest::nearest(word, names)
                    );
                }
            }
        }
        Ok(required)
    }

    fn has_any(&self, capabilities: &[Capability]) -> bool {
        capabilities.iter().any(|capability| self.capabilities.contains(capability))
    }
}

fn absent(reason: String, is_required: bool) -> Option<Verdict> {
    Some(if is_required {
        Verdict::Failed(format!("{reason} (GPU_TIMING_REQUIRE makes this a failure)"))
    } else {
        Verdict::Ignored(reason)
    })
}

pub(super) fn cases(
    functions: Vec<Listed>,
    discover: impl FnMut(&'static str) -> Result<Discovery>,
) -> Result<Vec<Case>> {
    let required = Required::from_environment()?;
    let in_variable = |cause| error!("GPU_TIMING_DEVICES: {cause}");
    let choice = variable("GPU_TIMING_DEVICES")
        .map(|text| Choice::parse(&text))
        .transpose()
        .map_err(in_variable)?
        .unwrap_or_default();
    let inventory =
        Inventory::discover(choice.backends_needed(functions.iter().map(|listed| listed.entry.backend)), discover)?;
    let picked = inventory.pick(&choice).map_err(in_variable)?;

    let mut cases = Vec::new();
    for listed in functions {
        let (backend, requires) = (listed.entry.backend, listed.entry.requires);
        plan::check_size([plan::count(&listed.dimensions)].into_iter())?;
        let devices: Vec<_> = picked.iter().copied().filter(|device| device.info.backend == backend).collect();
        if devices.is_empty() {
            let reason = if choice.is_default() {
                inventory.absence(backend)
            } else {
                format!("GPU_TIMING_DEVICES has no {backend} device")
            };
            // A capability that is required of no backend in particular must not go untested.
            let is_required =
                required.backends.contains(&backend) || (required.backends.is_empty() && required.has_any(requires));
            cases.push(Case { listed: listed.clone(), device: None, obstacle: absent(reason, is_required) });
        }
        for device in devices {
            let obstacle = devices::lacking(device, requires)
                .and_then(|(missing, reason)| absent(reason, required.has_any(&missing)));
            cases.push(Case { listed: listed.clone(), device: Some(device.clone()), obstacle });
        }
    }
    Ok(cases)
}

impl Case {
    /// Such as `linked_list/opencl0`.
    pub fn name(&self) -> String {
        let index = self.device.as_ref().map(|device| device.info.index.to_string()).unwrap_or_default();
        format!(
            "{}/{}{index}",
            crate::render::escape::terminal(&self.listed.entry.full_name()),
            self.listed.entry.backend
        )
    }

    /// Runs each point once, up to the first that fails.
    pub fn run(&self, mut run: impl FnMut(Job) -> Finished) -> Verdict {
        let device = match (&self.obstacle, &self.device) {
            (None, Some(device)) => device,
            (obstacle, _) => return obstacle.clone().expect("a case with no device has an obstacle"),
        };
        let (mut total, mut skipped) = (None, String::new());
        for point in plan::points(&self.listed.dimensions) {
            let at = if point.is_empty() { String::new() } else { format!(" at {}", State::label(&point)) };
            match run(Job::new(&self.listed, device, point, Mode::Once)) {
                Finished::Passed(time) => *total.get_or_insert_default() += time,
                Finished::Report(report) => match report.status {
                    Status::Failed(cause) => return Verdict::Failed(format!("on {device}{at}: {cause}")),
                    status => skipped = status.reason().unwrap_or_default().to_owned(),
                },
            }
        }
        total.map_or(Verdict::Ignored(skipped), Verdict::Passed)
    }
}
