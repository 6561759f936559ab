//! A saved benchmark, brought up to date by a run that may have measured only part of it.

use std::collections::HashMap;

use super::shards::place;
use crate::results::{Benchmark, Run, State, StateId};

/// Adds to `new` the times in `saved` that it does not replace. Both hold one benchmark. It returns how many.
///
/// A time is kept if its state has now failed or was skipped, or if the new run did not get to it. It is dropped if
/// the program no longer has the state, or the machine has another device in that one's place.
pub(crate) fn update(new: &mut Run, saved: Run) -> usize {
    let mut count = 0;
    let narrowed = new.narrowed();
    let identity = |run: &Run, benchmark: &Benchmark, state: &State| {
        let info = &run.device(state.device).expect("a run lists the device of each state").info;
        (info.name.clone(), StateId::new(&benchmark.name, info, state.point.clone()))
    };
    let mut positions = HashMap::new();
    for (entry, benchmark) in new.benchmarks.iter().enumerate() {
        let placed = |(position, state)| (identity(new, benchmark, state), (entry, position));
        positions.extend(benchmark.states.iter().enumerate().map(placed));
    }
    let used: Vec<_> = new.used_devices().map(|device| device.info.clone()).collect();
    let has_same_axes =
        |a: &Benchmark, b: &Benchmark| a.axes.iter().map(|it| &it.name).eq(b.axes.iter().map(|it| &it.name));
    for benchmark in &saved.benchmarks {
        if !new.benchmarks.iter().any(|own| has_same_axes(own, benchmark)) {
            continue;
        }
        // An entry must not mix settings.
        let alike = new.benchmarks.iter().position(|own| own.measures_like(benchmark));
        let mut kept = Vec::new();
        for state in benchmark.states.iter().filter(|state| state.report.measurement().is_some()) {
            let device = saved.device(state.device).expect("a run lists the device of each state");
            let is_used = used.iter().any(|it| it.is_same_as(&device.info));
            let is_replaced = used.iter().any(|it| it.backend == device.info.backend) && !narrowed.devices;
            match positions.get(&identity(&saved, benchmark, state)) {
                Some(&(entry, position)) => {
                    let own = &mut new.benchmarks[entry].states[position].report;
                    if own.measurement().is_none() && alike == Some(entry) {
                        *own = state.report.clone();
                        count += 1;
                    }
                }
                None if (is_used && narrowed.axes) || !(is_used || is_replaced) => {
                    kept.push(State { device: place(device, &mut new.devices), ..state.clone() });
                }
                None => {}
            }
        }
        count += kept.len();
        match alike.map(|entry| &mut new.benchmarks[entry]) {
            Some(own) => kept.into_iter().for_each(|state| add(own, state)),
            None if kept.is_empty() => {}
            None => {
                let program = new.benchmarks[0].program.clone();
                new.benchmarks.push(Benchmark { program, states: kept, ..benchmark.clone() });
            }
        }
    }
    let drivers = new.devices.iter().map(|device| device.info.driver.clone()).collect();
    new.meta.get_or_insert_default().drivers = drivers;
    count
}

fn add(benchmark: &mut Benchmark, state: State) {
    for axis in &mut benchmark.axes {
        let value = state.point.iter().find(|at| at.axis == axis.name).map(|at| at.value.clone());
        axis.values.extend(value.filter(|value| !axis.values.contains(value)));
    }
    benchmark.states.push(state);
}
