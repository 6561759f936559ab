//! The points of a function's axes.

use std::collections::HashSet;

use results::{Axis, AxisKind, Coordinate};

use super::{Definition, Dimension};

pub(crate) fn count(dimensions: &[Dimension]) -> usize {
    dimensions.iter().map(|dimension| dimension.rows.len()).fold(1, usize::saturating_mul)
}

/// In nvbench's order: compiled axes change slowest, and of the rest the first changes fastest.
pub(crate) fn points(dimensions: &[Dimension]) -> impl Iterator<Item = Vec<Coordinate>> {
    let compiled = dimensions.iter().take_while(|dimension| dimension.is_compiled()).count();
    (0..count(dimensions)).map(move |mut index| {
        let mut rows = vec![0; dimensions.len()];
        for at in (compiled..dimensions.len()).chain((0..compiled).rev()) {
            rows[at] = index % dimensions[at].rows.len();
            index /= dimensions[at].rows.len();
        }
        let cells =
            dimensions.iter().zip(rows).flat_map(|(dimension, row)| dimension.axes.iter().zip(&dimension.rows[row]));
        cells.map(|(axis, value)| axis.at(value)).collect()
    })
}

/// Adds the axes of `parts`, which share a name, to `axes`. Each value comes once.
pub(crate) fn axes(mut axes: Vec<Axis>, parts: &[Definition]) -> Vec<Axis> {
    for dimension in parts.iter().flat_map(|part| &part.dimensions) {
        for (column, spec) in dimension.axes.iter().enumerate() {
            let index = axes.iter().position(|axis| axis.name == spec.name).unwrap_or_else(|| {
                axes.push(Axis { name: spec.name.to_owned(), kind: spec.kind, values: Vec::new() });
                axes.len() - 1
            });
            let axis = &mut axes[index];
            if axis.kind == AxisKind::Pow2 {
                axis.kind = spec.kind;
            }
            let mut seen: HashSet<_> = axis.values.iter().map(ToString::to_string).collect();
            axis.values.extend(
                dimension.rows.iter().map(|row| &row[column]).filter(|value| seen.insert(value.to_string())).cloned(),
            );
        }
    }
    axes
}
