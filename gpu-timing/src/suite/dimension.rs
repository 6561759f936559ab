//! A benchmark's axes.

// Its `pub` items are for generated code, and hidden from users.
#![allow(missing_docs)]

use results::{AxisKind, AxisValue, Coordinate, Value};

/// The most states that a plan may have.
pub(crate) const MAX_STATES: usize = 1_000_000;

#[derive(Debug, Clone)]
pub struct AxisSpec {
    /// The name in outputs and flags.
    pub(crate) name: String,
    /// The name in the function, which flags accept too.
    pub(crate) parameter: String,
    pub(crate) kind: AxisKind,
    pub(crate) type_name: &'static str,
    /// Every value, if the type has only a few.
    pub(crate) choices: &'static [&'static str],
    /// Whether the parameter can take a value.
    pub(crate) fits: fn(&Value) -> bool,
}

/// One axis, or several that are zipped and so move together.
#[derive(Debug, Clone)]
pub struct Dimension {
    pub(crate) axes: Vec<AxisSpec>,
    /// Each has a value for each axis. Past the limit on states, the rest are not made.
    pub(crate) rows: Vec<Vec<Value>>,
}

impl AxisSpec {
    /// An axis whose values are of type `T`.
    pub(crate) fn of<T: AxisValue>(name: &str, parameter: &str) -> Self {
        Self {
            name: name.into(),
            parameter: parameter.into(),
            kind: T::KIND,
            type_name: std::any::type_name::<T>(),
            choices: T::CHOICES,
            fits: |value| T::from_value(value).is_some(),
        }
    }

    pub(crate) fn at(&self, value: &Value) -> Coordinate {
        Coordinate { axis: self.name.clone(), kind: self.kind, value: value.clone() }
    }
}

impl Dimension {
    pub(crate) fn is_compiled(&self) -> bool {
        self.axes[0].kind == AxisKind::Type
    }
}
