//! Which states two builds share.

use std::collections::BTreeMap;

use base::{DeviceInfo, make, sorted};
use litemap::LiteMap;
use report::{Benchmark, Device, Run, State};
use results::{Coordinate, Status};

use crate::suite::Definition;
use crate::suite::executor::Outline;
use crate::suite::plan::Selection;

/// A build's benchmarks by name and backend, with each axis's declared values by their text.
type Declared = LiteMap<(String, String), LiteMap<String, BTreeMap<String, Coordinate>>>;

pub(super) struct Overlap {
    old: Declared,
    new: Declared,
}

fn declared(outlines: Vec<Outline>) -> Declared {
    let mut declared = Declared::new();
    for Outline { name, backend, values } in outlines {
        let axes = declared.entry((name, backend)).or_default();
        for at in values {
            axes.entry(at.axis.clone()).or_default().insert(at.value.to_string(), at);
        }
    }
    declared
}

fn key(definition: &Definition) -> (String, String) {
    (definition.name.to_owned(), definition.backend.to_owned())
}

impl Overlap {
    pub fn new(catalog: &[Vec<Definition>], other: Vec<Outline>) -> Self {
        Self { old: declared(other), new: declared(Outline::of(catalog)) }
    }

    /// Whether the other build has this state. A value that only this build declares may mean nothing
    /// to the other's code. One that neither declares came from `-a`, and is for both.
    pub fn has(&self, definition: &Definition, point: &[Coordinate]) -> bool {
        let Some((old, new)) = self.old.get(&key(definition)).zip(self.new.get(&key(definition))) else { return false };
        old.keys().eq(new.keys())
            && point.iter().all(|at| {
                let value = at.value.to_string();
                old[&at.axis].contains_key(&value) || !new[&at.axis].contains_key(&value)
            })
    }

    /// A sentence for each selected benchmark whose axes differ.
    pub fn mismatches(&self, selections: &[Selection]) -> Vec<String> {
        let mismatch = |definition: &Definition| {
            let (old, new) = self.old.get(&key(definition)).zip(self.new.get(&key(definition)))?;
            let [old, new] = [old, new].map(|axes| axes.keys().cloned().collect::<Vec<_>>().join(", "));
            let name = &definition.name;
            (old != new).then(|| format!("`{name}` is not compared, as its axes were ({old}) and are now ({new})."))
        };
        sorted::distinct(selections.iter().flat_map(|selection| &selection.parts).filter_map(mismatch))
    }

    /// Lists in `run`, as skipped, the benchmarks that only the other build has, and such values of the selected
    /// benchmarks' axes.
    pub fn add_removed(&self, selections: &[Selection], run: &mut Run) {
        let program = run.benchmarks.first().and_then(|benchmark| benchmark.program.clone());
        for (key @ (name, backend), old) in &self.old {
            let points = match self.new.get(key) {
                None => vec![Vec::new()],
                Some(new) if old.keys().eq(new.keys()) && selections.iter().any(|it| it.name() == name) => {
                    let gone = old.values().flatten().filter(|(value, at)| !new[&at.axis].contains_key(*value));
                    gone.map(|(_, at)| vec![at.clone()]).collect()
                }
                Some(_) => Vec::new(),
            };
            let states = points.into_iter().map(|point| unmeasured(run, backend, point)).collect::<Vec<_>>();
            if !states.is_empty() {
                run.benchmarks.push(Benchmark {
                    name: name.clone(),
                    program: program.clone(),
                    states,
                    ..Benchmark::default()
                });
            }
        }
    }
}

/// A state that only the other build has. A backend that was not looked for gets a device that stands for it.
fn unmeasured(run: &mut Run, backend: &str, point: Vec<Coordinate>) -> State {
    let known = run.used_devices().chain(&run.devices).find(|device| device.info.backend == backend).map(|it| it.id);
    let device = known.unwrap_or_else(|| {
        let info = make!(DeviceInfo { backend: backend.into(), name: backend.into() });
        run.devices.push(Device { id: run.devices.len(), info });
        run.devices.len() - 1
    });
    let report = Status::Skipped("only this build has it, so it was not measured".into()).into();
    State { device, backend: backend.into(), point, report }
}
