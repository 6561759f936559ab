//! What makes two states the same one.

use std::fmt;
use std::hash::{Hash, Hasher};

use base::{DeviceInfo, Error, ErrorKind, error};

use crate::{AxisKind, AxisValue, Coordinate, Value};

/// Names a state: one benchmark, on one device, at one point of its axes.
///
/// Two are equal however their axes are ordered or their values shown. It prints as `copy n=2^20`.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct StateId {
    #[doc(hidden)]
    pub benchmark: String,
    #[doc(hidden)]
    pub backend: String,
    #[doc(hidden)]
    pub device_index: usize,
    #[doc(hidden)]
    pub point: Vec<Coordinate>,
}

impl StateId {
    #[doc(hidden)]
    pub fn new(benchmark: &str, device: &DeviceInfo, point: Vec<Coordinate>) -> Self {
        Self { benchmark: benchmark.to_owned(), backend: device.backend.clone(), device_index: device.index, point }
    }

    /// The benchmark's name.
    #[must_use]
    pub fn benchmark(&self) -> &str {
        &self.benchmark
    }

    /// The backend's name, and its own number for the device.
    #[must_use]
    pub fn device(&self) -> (&str, usize) {
        (&self.backend, self.device_index)
    }

    /// Each axis's name and value.
    pub fn axes(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.point.iter().map(|at| (at.axis.as_str(), &at.value))
    }

    /// The value on one axis, as in `let n: usize = state.get("n")?`.
    ///
    /// # Errors
    /// If there is no such axis, or its value does not fit `T`.
    pub fn get<T: AxisValue>(&self, axis: &str) -> Result<T, Error> {
        T::from_value(self.value(axis)?).ok_or_else(|| {
            error!("the axis `{axis}` of `{self}` does not fit a `{}`", std::any::type_name::<T>())
                .of_kind(ErrorKind::InvalidInput)
        })
    }

    fn value(&self, axis: &str) -> Result<&Value, Error> {
        let found = self.axes().find(|(name, _)| *name == axis).map(|(_, value)| value);
        found.ok_or_else(|| error!("`{self}` has no axis `{axis}`").of_kind(ErrorKind::InvalidInput))
    }

    /// Floats match as they are shown, so that nvbench's 0.00030000000000000003 is our 0.0003.
    fn canonical(&self) -> (&str, (&str, usize), Vec<(&str, String)>) {
        let mut point: Vec<_> = self.axes().map(|(axis, value)| (axis, AxisKind::Float.show(value))).collect();
        tiny_sort::stable::sort(&mut point);
        (&self.benchmark, self.device(), point)
    }
}

impl PartialEq for StateId {
    fn eq(&self, other: &Self) -> bool {
        self.canonical() == other.canonical()
    }
}

impl Eq for StateId {}

impl Hash for StateId {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.canonical().hash(hasher);
    }
}

impl fmt::Display for StateId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.benchmark)?;
        self.point.iter().try_for_each(|at| write!(f, " {at}"))
    }
}
