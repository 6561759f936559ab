//! Which cases there are, and which of them cannot run.

use std::collections::HashSet;

use base::{Capability, Result, bail, error, escape, suggest};
use device::api::Discovery;
use device::backends;
use report::Device;

use super::deviations;
use super::verdict::Verdict;
use crate::registry::Deviation;
use crate::suite::devices::{self, Choice, Inventory};
use crate::suite::{Definition, Kind, plan};

/// One function on one device, or on a backend that has none.
pub(super) struct Case {
    pub definition: Definition,
    pub device: Option<Device>,
    /// Set if the case cannot run.
    pub obstacle: Option<Verdict>,
    pub deviations: Vec<&'static Deviation>,
    /// Whether it is a benchmark with the name of a test.
    shares_name: bool,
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
                backends::names().find(|backend| is(backend)),
                Capability::ALL.iter().find(|capability| is(capability.name())),
            ) {
                (Some(backend), _) => required.backends.push(backend),
                (_, Some(&capability)) => required.capabilities.push(capability),
                _ => {
                    let names = backends::names().chain(Capability::ALL.iter().map(|capability| capability.name()));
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

/// `flag` is what `--devices` was given, which comes before `GPU_TIMING_DEVICES`.
pub(super) fn cases(
    functions: Vec<Definition>,
    flag: Option<Choice>,
    discover: &mut dyn FnMut(&'static str) -> Result<Discovery>,
) -> Result<Vec<Case>> {
    let required = Required::from_environment()?;
    deviations::check()?;
    let source = if flag.is_some() { "--devices" } else { "GPU_TIMING_DEVICES" };
    let in_source = |cause| error!("{source}: {cause}");
    let choice = flag.map(Ok).or_else(|| variable(source).map(|text| Choice::parse(&text)));
    let choice = choice.transpose().map_err(in_source)?.unwrap_or_default();
    let inventory =
        Inventory::discover(choice.backends_needed(functions.iter().map(|definition| definition.backend)), discover)?;
    let picked = inventory.pick(&choice).map_err(in_source)?;

    let tests = functions.iter().filter(|definition| definition.kind == Kind::Test);
    let tests: HashSet<_> = tests.map(|definition| definition.name.clone()).collect();
    let mut cases = Vec::new();
    for definition in functions {
        let (backend, requires) = (definition.backend, definition.requires);
        let shares_name = definition.kind == Kind::Benchmark && tests.contains(&definition.name);
        let mut add = |device: Option<&Device>, obstacle: Option<Verdict>| {
            let deviations = device.filter(|_| obstacle.is_none()).map(|device| deviations::of(&definition, device));
            let (definition, device, deviations) =
                (definition.clone(), device.cloned(), deviations.unwrap_or_default());
            cases.push(Case { definition, device, obstacle, deviations, shares_name });
        };
        plan::check_size([plan::count(&definition.dimensions)].into_iter())?;
        let devices: Vec<_> = picked.iter().copied().filter(|device| device.info.backend == backend).collect();
        if devices.is_empty() {
            let reason = if choice.is_default() {
                inventory.absence(backend)
            } else {
                format!("{source} has no {backend} device")
            };
            // A capability that is required of no backend in particular must not go untested.
            let is_required =
                required.backends.contains(&backend) || (required.backends.is_empty() && required.has_any(requires));
            add(None, absent(reason, is_required));
        }
        for device in devices {
            let obstacle = devices::lacking(device, requires)
                .and_then(|(missing, reason)| absent(reason, required.has_any(&missing)));
            add(Some(device), obstacle);
        }
    }
    Ok(cases)
}

impl Case {
    /// The function's name, which no other on its backend has.
    pub fn function(&self) -> String {
        let suffix = if self.shares_name { "(benchmark)" } else { "" };
        self.definition.name.clone() + suffix
    }

    /// Such as `linked_list/opencl0`.
    pub fn name(&self) -> String {
        let index = self.device.as_ref().map(|device| device.info.index.to_string()).unwrap_or_default();
        format!("{}/{}{index}", escape::terminal(&self.function()), self.definition.backend)
    }

    /// Whether it is known, before it runs, that it cannot and need not.
    pub fn is_ignored(&self) -> bool {
        matches!(self.obstacle, Some(Verdict::Ignored(_)))
    }
}
