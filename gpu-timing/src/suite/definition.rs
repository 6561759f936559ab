//! What is known of a benchmark or a test without running it.

use std::collections::HashSet;

use base::{Capability, Numbered, Result, bail, error};
use measure::stopping::Criterion;
use results::{AxisKind, Coordinate, Settings, Value};
use serde::{Deserialize, Serialize};

use super::Dimension;

/// Whether a function is measured or only run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Kind {
    Benchmark,
    Test,
}

/// One function on one backend: all of it but its code.
#[derive(Clone)]
pub struct Definition {
    pub kind: Kind,
    /// A benchmark's name, or a test's path within its crate.
    pub name: String,
    pub backend: &'static str,
    /// Where it was declared.
    pub file: &'static str,
    pub line: u32,
    pub crate_name: &'static str,
    pub tags: &'static [&'static str],
    pub requires: &'static [Capability],
    /// Whether it is left out of a run that selects nothing.
    pub on_request: bool,
    /// Compiled axes come first.
    pub dimensions: Vec<Dimension>,
    pub settings: Settings,
    /// Axes' names and values, from which [`Definition::checked`] sets the baseline.
    pub declared_baseline: Vec<(String, Value)>,
    /// The variant that the others are held against. It is empty if there is none.
    pub baseline: Vec<Coordinate>,
}

impl Definition {
    /// A benchmark with no axes.
    pub fn new(name: String, backend: &'static str, file: &'static str, line: u32) -> Self {
        Self {
            kind: Kind::Benchmark,
            name,
            backend,
            file,
            line,
            crate_name: "",
            tags: &[],
            requires: &[],
            on_request: false,
            dimensions: Vec::new(),
            settings: Settings::default(),
            declared_baseline: Vec::new(),
            baseline: Vec::new(),
        }
    }

    pub(super) fn checked(mut self) -> Result<Self> {
        let declared = std::mem::take(&mut self.declared_baseline);
        match self.check().and_then(|()| self.choose_baseline(&declared)) {
            Ok(()) => Ok(self),
            Err(cause) => bail!(InvalidInput, "`{}` at {}: {cause}", self.name, self.place()),
        }
    }

    fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    fn check(&self) -> Result<()> {
        if self.name.is_empty() {
            bail!("its name is empty");
        }
        self.settings.check().map_err(|cause| error!("{cause}"))?;
        Criterion::chosen(&self.settings)?;
        if let Some(pair) = self.axis_names().windows(2).find(|pair| pair[0].0 == pair[1].0) {
            bail!("it has two axes named `{}`", pair[0].0);
        }
        for dimension in &self.dimensions {
            let name = &dimension.axes[0].name;
            if dimension.rows.is_empty() {
                bail!("the axis `{name}` has no values");
            }
            let mut seen = HashSet::new();
            for row in &dimension.rows {
                if let Some((axis, value)) = dimension.axes.iter().zip(row).find(|(axis, value)| !(axis.fits)(value)) {
                    let value = axis.kind.show(value);
                    bail!(
                        "{value} on the axis `{}` does not fit its parameter, a finite `{}`",
                        axis.name,
                        axis.type_name
                    );
                }
                let text: Vec<_> = row.iter().map(ToString::to_string).collect();
                if let Some(text) = seen.replace(text) {
                    bail!("the axis `{name}` has the value {} twice", text.join(", "));
                }
            }
        }
        Ok(())
    }

    fn axis_names(&self) -> Vec<(&str, bool)> {
        let axes = self.dimensions.iter().flat_map(|dimension| &dimension.axes);
        let mut names: Vec<_> =
            axes.map(|axis| (axis.name.as_str(), matches!(axis.kind, AxisKind::Text | AxisKind::Type))).collect();
        tiny_sort::stable::sort(&mut names);
        names
    }
}

/// The names of the benchmarks that run only on request. If that is all of them, there are none: they run.
pub(crate) fn on_request(catalog: &[Vec<Definition>]) -> Vec<&str> {
    let marked = catalog.iter().filter(|parts| parts.iter().any(|part| part.on_request));
    let names: Vec<_> = marked.map(|parts| parts[0].name.as_str()).collect();
    if names.len() == catalog.len() { Vec::new() } else { names }
}

/// Puts those that share a name together, and otherwise keeps the order.
pub(super) fn group(definitions: Vec<Definition>) -> Result<Vec<Vec<Definition>>> {
    let (mut groups, mut positions) = (Vec::<Vec<Definition>>::new(), Numbered::default());
    for definition in definitions {
        let group = positions.item(definition.name.clone(), &mut groups, Vec::new);
        for other in &*group {
            let both = format!("`{}` is the name of both {} and {}", other.name, other.place(), definition.place());
            if other.backend == definition.backend {
                bail!(InvalidInput, "{both}, on the same backend: give one another with `name = \"...\"`");
            }
            if other.kind == Kind::Benchmark && other.axis_names() != definition.axis_names() {
                bail!(InvalidInput, "{both}, but their axes differ: give them the same axes, or different names");
            }
        }
        group.push(definition);
    }
    Ok(groups)
}
