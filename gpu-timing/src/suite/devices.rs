//! The devices that a run can see, and those that `--devices` picks.

use base::{Capability, DeviceInfo, DeviceKind, Result, bail, suggest};
use device::api::Discovery;
use device::backends::{self, discover};
use report::Device;

/// What `--devices` was given. With no terms, each backend uses its GPUs, or else what it has, and each card once.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Choice(Vec<String>);

impl Choice {
    pub fn parse(text: &str) -> Result<Self> {
        let list = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let terms: Vec<_> = list.split(',').map(|term| term.trim().to_lowercase()).collect();
        if terms.iter().any(String::is_empty) {
            bail!(
                InvalidInput,
                "`{text}` is not a list of devices: give ids, `cuda`, `opencl`, `wgpu`, `host`, part of a name, or `all`"
            );
        }
        Ok(Self(terms))
    }

    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it may leave out a device that a plain run would use.
    pub fn narrows(&self) -> bool {
        !self.is_default() && !self.0.iter().any(|term| term == "all")
    }

    /// How many of the backends, in order, must be discovered for work on `backends`. Ids depend on
    /// those before, and a driver that is not loaded costs no time.
    pub fn backends_needed<'a>(&'a self, backends: impl Iterator<Item = &'a str>) -> usize {
        let needs =
            |name: &str| backends::names().position(|backend| backend == name).map_or(backends::ALL.len(), |at| at + 1);
        self.0.iter().map(|term| needs(term)).max().or_else(|| backends.map(needs).max()).unwrap_or(0)
    }
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub devices: Vec<Device>,
    /// Each with its backend.
    pub problems: Vec<(&'static str, String)>,
}

impl Inventory {
    pub fn discover(backends: usize, mut discover: impl FnMut(&'static str) -> Result<Discovery>) -> Result<Self> {
        let mut inventory = Self::default();
        for backend in backends::names().take(backends) {
            let found = discover(backend)?;
            for info in found.devices {
                inventory.devices.push(Device { id: inventory.devices.len(), info });
            }
            inventory.problems.extend(found.problems.into_iter().map(|problem| (backend, problem)));
        }
        Ok(inventory)
    }

    pub fn of<'a>(&'a self, backend: &'a str) -> impl Iterator<Item = &'a Device> {
        self.devices.iter().filter(move |device| device.info.backend == backend)
    }

    /// Why `backend` has no device.
    pub fn absence(&self, backend: &str) -> String {
        let problems = self.problems.iter().filter(|(of, _)| *of == backend).map(|(_, problem)| problem.as_str());
        let problems = problems.collect::<Vec<_>>().join("; ");
        if problems.is_empty() { format!("there is no {backend} device") } else { problems }
    }

    /// In the order of their ids. Every term must match something.
    pub fn pick(&self, choice: &Choice) -> Result<Vec<&Device>> {
        let has_gpu = |backend: &str| self.of(backend).any(|device| device.info.kind == DeviceKind::Gpu);
        let is_default = |Device { info, .. }: &Device| {
            (info.kind == DeviceKind::Gpu || !has_gpu(&info.backend))
                && !info.details.contains_key(DeviceInfo::SAME_CARD_AS)
        };
        let matches = |term: &str, device: &Device| match term.parse::<usize>() {
            // A number that is no id may be a model's: `4090`.
            Ok(id) if id < 100 => device.id == id,
            _ if backends::named(term).is_some() => device.info.backend == term && is_default(device),
            _ => term == "all" || device.info.name.to_lowercase().contains(term),
        };
        if let Some(term) = choice.0.iter().find(|term| !self.devices.iter().any(|device| matches(term, device))) {
            if backends::named(term).is_some() {
                bail!(NoDevice, "there is no {term} device: {}", self.absence(term));
            }
            let names = backends::ALL
                .iter()
                .map(|entry| entry.name)
                .chain(["all"])
                .chain(self.devices.iter().map(|device| device.info.name.as_str()));
            let devices: Vec<_> = self.devices.iter().map(ToString::to_string).collect();
            bail!(
                NoDevice,
                "no device matches `{term}`: {}\nThe devices are:\n{}",
                suggest::nearest(term, names),
                devices.join("\n")
            );
        }
        let is_picked = |device: &&Device| {
            if choice.is_default() { is_default(device) } else { choice.0.iter().any(|term| matches(term, device)) }
        };
        Ok(self.devices.iter().filter(is_picked).collect())
    }
}

/// Those of `required` that `device` lacks, and a sentence that says so.
pub(crate) fn lacking(device: &Device, required: &[Capability]) -> Option<(Vec<Capability>, String)> {
    let missing: Vec<_> = required.iter().copied().filter(|&capability| !device.info.supports(capability)).collect();
    let names: Vec<_> = missing.iter().map(ToString::to_string).collect();
    (!missing.is_empty()).then(|| (missing, format!("the device lacks {}", names.join(", "))))
}

/// The devices of every backend, in the order of their ids. `gpu-timing devices` says why a backend has none.
///
/// A device's [`index`](DeviceInfo::index) opens it: `Cuda::open(device.index)`.
#[must_use]
pub fn devices() -> Vec<DeviceInfo> {
    backends::names().flat_map(|backend| discover(backend).devices).collect()
}

#[cfg(test)]
mod tests {
    use base::make;

    use super::*;

    fn picked(text: Option<&str>) -> Result<Vec<usize>> {
        let device =
            |backend: &str, name: &str, kind| make!(DeviceInfo { backend: backend.into(), name: name.into(), kind });
        let inventory = Inventory::discover(3, |backend| {
            let devices = match backend {
                "cuda" => vec![device(backend, "RTX 4090", DeviceKind::Gpu), device(backend, "H100", DeviceKind::Gpu)],
                "opencl" => {
                    vec![device(backend, "pthread Xeon", DeviceKind::Cpu), device(backend, "H100", DeviceKind::Gpu)]
                }
                _ => vec![device(backend, "Xeon", DeviceKind::Cpu)],
            };
            Ok(Discovery { devices, problems: Vec::new() })
        })?;
        let choice = text.map(Choice::parse).transpose()?.unwrap_or_default();
        Ok(inventory.pick(&choice)?.iter().map(|device| device.id).collect())
    }

    #[test]
    fn each_backend_uses_its_gpus_unless_told_otherwise() {
        assert_eq!(picked(None).unwrap(), [0, 1, 3, 4]);
        for (text, ids) in [
            ("all", &[0, 1, 2, 3, 4][..]),
            ("1,0", &[0, 1]),
            ("[2, host]", &[2, 4]),
            ("OpenCL", &[3]),
            ("h100", &[1, 3]),
            ("4090", &[0]),
        ] {
            assert_eq!(picked(Some(text)).unwrap(), ids, "{text}");
        }
    }

    #[test]
    fn a_term_that_matches_nothing_is_refused() {
        assert!(picked(Some("cuad")).unwrap_err().to_string().contains("did you mean `cuda`?"));
        assert!(picked(Some("0,9")).unwrap_err().to_string().contains("[4] Xeon (host)"));
        assert!(picked(Some("0,")).is_err());
    }
}
