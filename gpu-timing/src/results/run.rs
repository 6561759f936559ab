//! A whole run: its devices, benchmarks and states.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::compare::ranking::Standing;
use super::{Axis, Coordinate, Measurement, Meta, Rates, Settings, Value};
use crate::device::DeviceInfo;

/// The results of a run of benchmarks: what [`Suite::run`](crate::Suite::run) gives, and what `--json` writes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Run {
    pub(crate) argv: Vec<String>,
    /// Absent from nvbench's own files.
    pub(crate) meta: Option<Meta>,
    pub(crate) devices: Vec<Device>,
    pub(crate) benchmarks: Vec<Benchmark>,
}

impl Run {
    pub(crate) fn device(&self, id: usize) -> Option<&Device> {
        self.devices.iter().find(|device| device.id == id)
    }

    /// Whether states are known to be missing, as when the run was cancelled.
    #[must_use]
    pub fn is_unfinished(&self) -> bool {
        self.meta.as_ref().is_some_and(|meta| !meta.complete)
    }

    pub(crate) fn all_states(&self) -> impl Iterator<Item = &State> {
        self.benchmarks.iter().flat_map(|benchmark| &benchmark.states)
    }

    /// The devices that have states.
    pub(crate) fn used_devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| self.all_states().any(|state| state.device == device.id))
    }

    /// How many states have the status of this name.
    pub(crate) fn count(&self, status: &str) -> usize {
        self.all_states().filter(|state| state.report.status.name() == status).count()
    }

    /// Frees the samples, which are most of a run's memory. Their statistics stay.
    pub(crate) fn drop_samples(&mut self) {
        self.benchmarks.iter_mut().flat_map(|benchmark| &mut benchmark.states).for_each(|it| it.report.drop_samples());
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Device {
    pub id: usize,
    pub info: DeviceInfo,
}

impl Device {
    /// Its name without the id, which differs from file to file: `NVIDIA H200 (cuda:0)`.
    pub fn lasting_name(&self) -> String {
        format!("{} ({}:{})", self.info.name, self.info.backend, self.info.index)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {} ({})", self.id, self.info.name, self.info.backend)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Benchmark {
    pub name: String,
    /// Its program, as `package/target`. It is absent from a suite made at run time, and from the first release's files.
    pub program: Option<String>,
    pub axes: Vec<Axis>,
    /// Absent from nvbench's own files.
    pub settings: Option<Settings>,
    /// Where functions on several backends share the name, those whose settings are not `settings`.
    pub backend_settings: BTreeMap<String, Settings>,
    pub states: Vec<State>,
}

impl Benchmark {
    pub fn settings_on(&self, backend: &str) -> Option<&Settings> {
        self.backend_settings.get(backend).or(self.settings.as_ref())
    }

    /// Whether the two's times can share an entry. Neither explaining nor a longer limit on hangs changes a time.
    pub fn measures_like(&self, other: &Self) -> bool {
        let comparable =
            |settings: Option<&Settings>| settings.map(|it| Settings { hang_timeout: 0.0, ..it.without_explaining() });
        let mut backends = self.backend_settings.keys().chain(other.backend_settings.keys());
        comparable(self.settings.as_ref()) == comparable(other.settings.as_ref())
            && backends.all(|backend| comparable(self.settings_on(backend)) == comparable(other.settings_on(backend)))
    }

    /// The ids of the devices that have states, in order of first appearance.
    pub fn device_ids(&self) -> Vec<usize> {
        let mut ids = Vec::new();
        for state in &self.states {
            if !ids.contains(&state.device) {
                ids.push(state.device);
            }
        }
        ids
    }
}

/// One benchmark, on one device, at one point of its axes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct State {
    pub device: usize,
    pub backend: String,
    pub point: Vec<Coordinate>,
    pub report: Report,
}

impl State {
    /// The point as people read it: `T=F32 n=2^20`.
    pub fn label(point: &[Coordinate]) -> String {
        point.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
    }
}

/// What came of running a state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    pub status: Status,
    pub workload: Workload,
    pub rates: Rates,
    /// The user's own columns.
    pub columns: Vec<(String, Value)>,
    /// Its place among the variants at its point. It is decided after the worker has replied.
    #[serde(skip)]
    pub standing: Option<Standing>,
}

impl From<Status> for Report {
    fn from(status: Status) -> Self {
        Self { status, workload: Workload::default(), rates: Rates::default(), columns: Vec::new(), standing: None }
    }
}

impl Report {
    /// The columns that files hold: the user's, and then the standing's, which replace any of the same names.
    pub fn stored_columns(&self) -> Vec<(&str, Value)> {
        let mut columns = self.columns.iter().map(|(name, value)| (name.as_str(), value.clone())).collect();
        if let Some(standing) = &self.standing {
            standing.put_in(&mut columns);
        }
        columns
    }

    pub fn drop_samples(&mut self) {
        if let Status::Measured(measurement) = &mut self.status {
            let Measurement { cold, hot, graph, plain_loop, sustained, .. } = &mut **measurement;
            for times in [cold].into_iter().chain(hot).chain(graph).chain(plain_loop).chain(sustained) {
                (times.samples_s, times.sample_clocks_hz) = Default::default();
            }
        }
    }

    pub fn measurement(&self) -> Option<&Measurement> {
        match &self.status {
            Status::Measured(measurement) => Some(measurement),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Status {
    Measured(Box<Measurement>),
    Skipped(String),
    Failed(String),
}

impl Status {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Measured(_) => "measured",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Measured(_) => None,
            Self::Skipped(reason) | Self::Failed(reason) => Some(reason),
        }
    }
}

/// What the user declared that one call does.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Workload {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flops: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub headline: Option<Headline>,
}

/// The row of a run's summary that a state competes for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Headline {
    pub label: String,
    pub figure: Figure,
}

/// What [`Bench::headline`](crate::Bench::headline) shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Figure {
    /// The time for each declared item, such as a latency.
    TimePerItem,
    /// The declared items a second.
    ItemsPerSecond,
    /// The same, where each item is a byte that is not traffic to the device's memory, such as one that crosses a bus.
    ItemsAsBytesPerSecond,
    /// The declared bytes a second.
    BytesPerSecond,
    /// The declared floating-point operations a second.
    FlopsPerSecond,
    /// The cold time.
    #[serde(other)]
    Time,
}

impl Workload {
    pub fn bytes(&self) -> Option<u64> {
        [self.read_bytes, self.written_bytes].into_iter().flatten().reduce(u64::saturating_add)
    }

    pub fn rates(&self, seconds: f64, device: &DeviceInfo) -> Rates {
        let rate = |count: Option<u64>| count.map(|count| count as f64 / seconds);
        let bytes_per_second = rate(self.bytes());
        Rates {
            items_per_second: rate(self.items),
            bytes_per_second,
            flops_per_second: rate(self.flops),
            share_of_peak_bandwidth: bytes_per_second
                .zip(device.peak_bytes_per_second)
                .map(|(rate, peak)| rate / peak as f64),
        }
    }
}
