//! One annotated function, and how it joins a suite.

use std::cell::LazyCell;

use base::{Capability, Result};
use results::Settings;

use crate::suite::{Call, Definition, Dimension, Function, Kind, Suite, missing_state};

pub struct Entry {
    pub kind: Kind,
    pub name: &'static str,
    pub module: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub backend: &'static str,
    pub tags: &'static [&'static str],
    pub requires: &'static [Capability],
    /// Whether it is left out of a run that selects nothing.
    pub on_request: bool,
    /// Compiled axes come first, in the order of `Call::variant`.
    pub dimensions: fn() -> Vec<Dimension>,
    /// For each axis that the baseline names, a dimension that starts with its value.
    pub baseline: fn() -> Vec<Dimension>,
    pub configure: fn(&mut Settings),
    pub is_optimised: fn() -> bool,
    pub run: fn(&mut Call) -> Result<()>,
}

inventory::collect!(Entry);

impl Entry {
    /// A benchmark's name, or a test's path within its crate.
    pub(crate) fn full_name(&self) -> String {
        match (self.kind, self.module.split_once("::")) {
            (Kind::Test, Some((_, modules))) => format!("{modules}::{}", self.name),
            _ => self.name.to_owned(),
        }
    }

    pub(crate) fn function<'a>(&'static self) -> Function<'a> {
        let definition = Definition {
            kind: self.kind,
            crate_name: self.module.split("::").next().unwrap_or_default(),
            tags: self.tags,
            requires: self.requires,
            on_request: self.on_request,
            ..Definition::new(self.full_name(), self.backend, self.file, self.line)
        };
        let declare = |definition: &mut Definition| {
            (self.configure)(&mut definition.settings);
            definition.dimensions = (self.dimensions)();
            let first = |it: Dimension| (it.axes[0].name.clone(), it.rows[0][0].clone());
            definition.declared_baseline = (self.baseline)().into_iter().map(first).collect();
        };
        let compiled = LazyCell::new(|| Vec::from_iter((self.dimensions)().into_iter().filter(Dimension::is_compiled)));
        let body = move |call: &mut Call| {
            let variant = compiled.iter().try_fold(0, |variant, dimension| {
                let at = call.job.state.point.iter().find(|at| at.axis == dimension.axes[0].name)?;
                Some(variant * dimension.rows.len() + dimension.rows.iter().position(|row| row[0] == at.value)?)
            });
            call.variant = variant.ok_or_else(|| missing_state(&call.job))?;
            call.is_optimised = (self.is_optimised)();
            (self.run)(call)
        };
        Function { definition, declare: Some(Box::new(declare)), body: Box::new(body) }
    }
}

impl<'a> Suite<'a> {
    /// A suite of the program's `#[gpu_benchmark]` functions, in the order of the source. More can be added.
    ///
    /// Those marked `on_request` are left out of its runs, unless it has no others.
    #[must_use]
    pub fn registered() -> Self {
        let mut entries: Vec<_> = inventory::iter::<Entry>().collect();
        tiny_sort::stable::sort_by_key(&mut entries, |entry| (entry.file, entry.line, entry.name, entry.backend));
        let mut suite = Self::new();
        suite.functions.extend(entries.into_iter().map(Entry::function));
        suite
    }
}
