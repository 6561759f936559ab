//! Finds the same device, and the same state, on both sides.

use std::collections::HashMap;
use std::fmt;

use super::estimate::Judge;
use super::noise::Source;
use super::{Finding, TimeKind};
use crate::device::DeviceInfo;
use crate::results::{Benchmark, Coordinate, Measurement, Run, Settings, StateId, Status};

pub(super) struct Matched<'a> {
    pub devices: Vec<DevicePair<'a>>,
    pub states: Vec<StatePair<'a>>,
}

/// The old side's device and the new side's. At least one is there.
pub(super) struct DevicePair<'a>(pub [Option<&'a DeviceInfo>; 2]);

pub(super) struct StatePair<'a> {
    pub benchmark: &'a str,
    /// A position in [`Matched::devices`].
    pub device: usize,
    pub point: &'a [Coordinate],
    /// The state in each old run that has it, and in each new one.
    pub sides: [Vec<Found<'a>>; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Found<'a> {
    /// The run's position in its side.
    pub run: usize,
    pub benchmark: &'a Benchmark,
    pub device: &'a DeviceInfo,
    pub status: &'a Status,
}

pub(super) fn pair_up<'a>(old: &'a [Run], new: &'a [Run]) -> Matched<'a> {
    let devices = pair_devices(used_devices(old), used_devices(new));
    let (mut states, mut positions) = (Vec::<StatePair>::new(), HashMap::new());
    for (side, runs) in [(1, new), (0, old)] {
        for (index, run) in runs.iter().enumerate() {
            // `-b` may name a benchmark twice, with other settings. The first matches the first.
            let mut repeats = HashMap::new();
            let all = run.benchmarks.iter().flat_map(|of| of.states.iter().map(move |state| (of, state)));
            for (benchmark, state) in all {
                let Some(info) = run.device(state.device).map(|device| &device.info) else { continue };
                let is_it = |pair: &DevicePair| pair.0[side].is_some_and(|own| identity(own) == identity(info));
                let device = devices.iter().position(is_it).expect("every device in use is in a pair");
                let key = (device, StateId::new(&benchmark.name, devices[device].either(), state.point.clone()));
                let repeat = *repeats.entry(key.clone()).and_modify(|count| *count += 1).or_insert(0usize);
                let position = *positions.entry((key, repeat)).or_insert_with(|| {
                    let sides = Default::default();
                    states.push(StatePair { benchmark: &benchmark.name, device, point: &state.point, sides });
                    states.len() - 1
                });
                let found = Found { run: index, benchmark, device: info, status: &state.report.status };
                states[position].sides[side].push(found);
            }
        }
    }
    Matched { devices, states }
}

fn identity(device: &DeviceInfo) -> (&str, &str, usize) {
    (&device.backend, &device.name, device.index)
}

fn used_devices(runs: &[Run]) -> Vec<&DeviceInfo> {
    let mut used: Vec<&DeviceInfo> = Vec::new();
    for run in runs {
        for device in run.used_devices() {
            if used.iter().all(|known| identity(known) != identity(&device.info)) {
                used.push(&device.info);
            }
        }
    }
    used
}

/// Ids differ between machines, so devices pair by name where they can, and then by backend.
fn pair_devices<'a>(mut old: Vec<&'a DeviceInfo>, new: Vec<&'a DeviceInfo>) -> Vec<DevicePair<'a>> {
    let mut pairs: Vec<_> = new.into_iter().map(|new| DevicePair([None, Some(new)])).collect();
    let likenesses: [fn(&DeviceInfo, &DeviceInfo) -> bool; 3] =
        [|a, b| identity(a) == identity(b), |a, b| a.name == b.name, |_, _| true];
    for is_like in likenesses {
        for pair in &mut pairs {
            if let [None, Some(new)] = pair.0 {
                let found = old.iter().position(|old| old.backend == new.backend && is_like(old, new));
                pair.0[0] = found.map(|position| old.remove(position));
            }
        }
    }
    pairs.extend(old.into_iter().map(|old| DevicePair([Some(old), None])));
    pairs
}

impl DevicePair<'_> {
    /// The new side's device, or else the old side's.
    fn either(&self) -> &DeviceInfo {
        self.0[1].or(self.0[0]).expect("a pair has a device")
    }
}

impl fmt::Display for DevicePair<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.either();
        if let Some(old) = self.0[0].filter(|old| old.name != device.name) {
            write!(f, "{} → ", old.name)?;
        }
        match device.index {
            0 => write!(f, "{} ({})", device.name, device.backend),
            index => write!(f, "{} ({} {index})", device.name, device.backend),
        }
    }
}

impl<'a> Found<'a> {
    pub fn measurement(&self) -> Option<&'a Measurement> {
        if let Status::Measured(measurement) = self.status { Some(measurement) } else { None }
    }

    pub fn settings(&self) -> Option<&'a Settings> {
        self.benchmark.settings_on(&self.device.backend)
    }

    fn source(&self) -> Option<Source<'a>> {
        let is_nvbench = self.benchmark.settings.is_none();
        Some(Source { run: self.run, measurement: self.measurement()?, device: self.device, is_nvbench })
    }
}

impl StatePair<'_> {
    /// How many kinds of time both sides have.
    pub fn common_times(&self) -> usize {
        let has = |side: &Vec<Found>, kind: TimeKind| {
            side.iter().any(|it| it.measurement().and_then(|it| kind.of(it)).is_some())
        };
        TimeKind::OF_STATES.into_iter().filter(|&kind| self.sides.iter().all(|side| has(side, kind))).count()
    }

    /// `None` for a state that both sides skipped.
    pub fn finding(&self, judge: &Judge) -> Option<Finding> {
        let [old, new] = &self.sides;
        let failure = |side: &[Found]| {
            side.iter()
                .find_map(|found| if let Status::Failed(cause) = found.status { Some(cause.clone()) } else { None })
        };
        let is_measured = |side: &[Found]| side.iter().any(|found| found.measurement().is_some());
        let changes =
            super::changes(judge, &self.sides.each_ref().map(|side| side.iter().filter_map(Found::source).collect()));
        Some(match (failure(old), failure(new)) {
            _ if new.is_empty() => Finding::Removed,
            (None, Some(cause)) => Finding::NowFails(cause),
            // The state failed in some of the old runs, and fails in all of the new ones.
            (Some(_), Some(cause)) if is_measured(old) && !is_measured(new) => Finding::NowFails(cause),
            _ if old.is_empty() => Finding::Added,
            _ if !changes.is_empty() => Finding::Compared(changes),
            (Some(_), Some(cause)) => Finding::StillFails(cause),
            _ if is_measured(old) && is_measured(new) => {
                Finding::Incomparable("the two sides were not timed by the same clock, or one read zero".into())
            }
            _ if is_measured(new) => Finding::NowMeasured,
            (None, None) if !is_measured(old) => return None,
            _ => Finding::NowSkipped(new[0].status.reason().unwrap_or_default().to_owned()),
        })
    }
}
