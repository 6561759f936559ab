//! Which states two builds share.

use std::collections::BTreeMap;

use litemap::LiteMap;

use crate::results::Coordinate;
use crate::results::compare::{Finding, Row};
use crate::sorted;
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

    /// The benchmarks that only the other build has, and such values of the selected benchmarks' axes.
    pub fn removed(&self, selections: &[Selection]) -> Vec<Row> {
        let mut rows = Vec::new();
        for (key @ (name, backend), old) in &self.old {
            let row =
                |point| Row { benchmark: name.clone(), device: backend.clone(), point, finding: Finding::Removed };
            match self.new.get(key) {
                None => rows.push(row(Vec::new())),
                Some(new) if old.keys().eq(new.keys()) && selections.iter().any(|it| it.name() == name) => {
                    let gone = old.values().flatten().filter(|(value, at)| !new[&at.axis].contains_key(*value));
                    rows.extend(gone.map(|(_, at)| row(vec![at.clone()])));
                }
                Some(_) => {}
            }
        }
        rows
    }
}
