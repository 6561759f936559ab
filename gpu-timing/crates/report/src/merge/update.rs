//! A saved benchmark, brought up to date by a run that may have measured only part of it.

use std::collections::{HashMap, HashSet};

use results::StateId;

use super::shards::place;
use crate::{Benchmark, Device, Run, State};

/// Adds to `new` the times in `saved` that it does not replace, and returns how many. Both hold one benchmark.
///
/// A time is kept if its state has now failed or was skipped, or if the new run did not get to it. It is dropped if
/// the program no longer has the state, or the machine has another device in that one's place.
pub fn update(new: &mut Run, saved: &Run) -> usize {
    let mut is_measured = HashMap::new();
    for benchmark in &new.benchmarks {
        let found =
            |state: &State| (identity(&new.devices, &benchmark.name, state), state.report.measurement().is_some());
        is_measured.extend(benchmark.states.iter().map(found));
    }
    let (narrowed, used) = (new.narrowed(), new.used_devices().map(|it| it.info.clone()).collect::<Vec<_>>());
    let was_left_out = |Device { info, .. }: &Device| match used.iter().any(|it| it.is_same_as(info)) {
        true => narrowed.axes,
        false => narrowed.devices || used.iter().all(|it| it.backend != info.backend),
    };
    let axes = |benchmark: &Benchmark| benchmark.axes.iter().map(|axis| axis.name.clone()).collect::<Vec<_>>();
    let (own_axes, program, mut kept) = (axes(&new.benchmarks[0]), new.benchmarks[0].program.clone(), HashSet::new());
    for benchmark in saved.benchmarks.iter().filter(|benchmark| axes(benchmark) == own_axes) {
        for state in benchmark.states.iter().filter(|state| state.report.measurement().is_some()) {
            let (id, device) = (identity(&saved.devices, &benchmark.name, state), device_of(&saved.devices, state));
            if is_measured.get(&id).map_or(!was_left_out(device), |&is_measured| is_measured) {
                continue;
            }
            kept.insert(id);
            // An entry must not mix settings.
            let entry = new.benchmarks.iter().position(|own| own.measures_like(benchmark)).unwrap_or_else(|| {
                new.benchmarks.push(Benchmark { program: program.clone(), states: Vec::new(), ..benchmark.clone() });
                new.benchmarks.len() - 1
            });
            add(&mut new.benchmarks[entry], State { device: place(device, &mut new.devices), ..state.clone() });
        }
    }
    for Benchmark { name, states, .. } in &mut new.benchmarks {
        states.retain(|it| it.report.measurement().is_some() || !kept.contains(&identity(&new.devices, name, it)));
    }
    new.meta.get_or_insert_default().drivers = new.devices.iter().map(|device| device.info.driver.clone()).collect();
    kept.len()
}

fn device_of<'a>(devices: &'a [Device], state: &State) -> &'a Device {
    devices.iter().find(|device| device.id == state.device).expect("a run lists the device of each state")
}

fn identity(devices: &[Device], benchmark: &str, state: &State) -> (String, StateId) {
    let info = &device_of(devices, state).info;
    (info.name.clone(), StateId::new(benchmark, info, state.point.clone()))
}

fn add(benchmark: &mut Benchmark, state: State) {
    for axis in &mut benchmark.axes {
        let value = state.point.iter().find(|at| at.axis == axis.name).map(|at| at.value.clone());
        axis.values.extend(value.filter(|value| !axis.values.contains(value)));
    }
    benchmark.states.push(state);
}
