//! The variant that a benchmark's other variants are held against.

use base::{Result, bail, first_few};
use results::Value;

use super::Definition;

const VALUES_SHOWN: usize = 8;

impl Definition {
    /// Sets the baseline from axes' names and values. One of zipped axes stands for its whole row.
    pub fn choose_baseline(&mut self, wanted: &[(String, Value)]) -> Result<()> {
        self.baseline.clear();
        let has = |name: &String| self.dimensions.iter().flat_map(|it| &it.axes).any(|axis| axis.name == *name);
        if let Some((name, _)) = wanted.iter().find(|(name, _)| !has(name)) {
            bail!("the baseline is on `{name}`, which is not one of its axes");
        }
        for dimension in &self.dimensions {
            let column_of = |name: &str| dimension.axes.iter().position(|axis| axis.name == name);
            let here: Vec<_> = wanted.iter().filter_map(|(name, value)| Some((column_of(name)?, value))).collect();
            let Some(&(column, value)) = here.first() else { continue };
            let axis = &dimension.axes[column];
            let mut rows =
                dimension.rows.iter().filter(|row| here.iter().all(|&(column, value)| row[column] == *value));
            let (name, value) = (&axis.name, axis.kind.show(value));
            match (rows.next(), rows.next()) {
                (Some(row), None) => {
                    self.baseline.extend(dimension.axes.iter().zip(row).map(|(axis, value)| axis.at(value)))
                }
                (Some(_), Some(_)) => {
                    bail!("the baseline {name}={value} is in several rows of its zipped axes: name the others too")
                }
                (None, _) => {
                    let values = first_few(dimension.rows.iter().map(|row| axis.kind.show(&row[column])), VALUES_SHOWN);
                    bail!("the baseline {name}={value} is not among the states: choose from {values}")
                }
            }
        }
        Ok(())
    }
}
