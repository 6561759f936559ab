//! The registered functions, in order and checked.

use std::collections::{HashMap, HashSet};

use super::{Dimension, Entry, Kind};
use crate::error::{Result, bail, error};
use crate::measure::stopping::Criterion;
use crate::results::{AxisKind, Coordinate, Settings};

/// An entry, with its axes evaluated and its attribute's settings applied.
#[derive(Clone)]
pub(crate) struct Listed {
    pub entry: &'static Entry,
    pub dimensions: Vec<Dimension>,
    pub settings: Settings,
    /// The variant that the others are held against. It is empty if there is none.
    pub baseline: Vec<Coordinate>,
}

impl Listed {
    pub fn new(entry: &'static Entry) -> Result<Self> {
        let mut settings = Settings::default();
        (entry.configure)(&mut settings);
        let mut listed = Self { entry, dimensions: (entry.dimensions)(), settings, baseline: Vec::new() };
        listed
            .check()
            .and_then(|()| listed.declare_baseline())
            .map_err(|cause| error!("`{}` at {}: {cause}", entry.name, place(entry)))?;
        Ok(listed)
    }

    fn check(&self) -> Result<()> {
        if self.entry.name.is_empty() {
            bail!("its name is empty");
        }
        self.settings.check().map_err(|cause| error!("{cause}"))?;
        Criterion::chosen(&self.settings)?;
        for dimension in &self.dimensions {
            let name = dimension.axes[0].name;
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
            axes.map(|axis| (axis.name, matches!(axis.kind, AxisKind::Text | AxisKind::Type))).collect();
        tiny_sort::stable::sort(&mut names);
        names
    }
}

fn place(entry: &Entry) -> String {
    format!("{}:{}", entry.file, entry.line)
}

/// The entries of one kind in the order of the source, with those that share a name together.
pub(crate) fn catalog(kind: Kind) -> Result<Vec<Vec<Listed>>> {
    let mut entries: Vec<_> = inventory::iter::<Entry>().filter(|entry| entry.kind == kind).collect();
    tiny_sort::stable::sort_by_key(&mut entries, |entry| (entry.file, entry.line, entry.name, entry.backend));
    let (mut groups, mut positions) = (Vec::<Vec<Listed>>::new(), HashMap::new());
    for entry in entries {
        let (listed, name) = (Listed::new(entry)?, entry.full_name());
        let position = *positions.entry(name.clone()).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        for other in &groups[position] {
            let both = format!("`{name}` is the name of both {} and {}", place(other.entry), place(entry));
            if other.entry.backend == entry.backend {
                bail!("{both}, on the same backend: give one another with `name = \"...\"`");
            }
            if kind == Kind::Benchmark && other.axis_names() != listed.axis_names() {
                bail!("{both}, but their axes differ: give them the same axes, or different names");
            }
        }
        groups[position].push(listed);
    }
    Ok(groups)
}
