//! Makes axes from what an attribute declares.

use base::{Result, error};
use results::{AxisKind, AxisValue, Value};

use crate::suite::{AxisSpec, Call, Dimension, MAX_STATES};

impl Dimension {
    pub fn new<I: IntoIterator, const N: usize>(
        axes: [AxisSpec; N],
        rows: I,
        values: impl Fn(I::Item) -> [Value; N],
    ) -> Self {
        Self { axes: axes.into(), rows: rows.into_iter().take(MAX_STATES + 1).map(|row| values(row).into()).collect() }
    }

    pub fn pow2<T: Integer>(axis: AxisSpec, exponents: impl IntoIterator<Item: Item<u32>>) -> Self {
        Self::new([AxisSpec { kind: AxisKind::Pow2, ..axis }], exponents, |exponent| {
            let exponent = exponent.into_value();
            [2i128.checked_pow(exponent).map_or_else(|| Value::Text(format!("2^{exponent}")), Value::Int)]
        })
    }

    /// An axis of constants that the function is compiled for.
    pub fn constants(name: &'static str, parameter: &'static str, labels: &[&dyn ToString]) -> Self {
        let (name, parameter) = (name.into(), parameter.into());
        let axis = AxisSpec { name, parameter, kind: AxisKind::Type, type_name: "", choices: &[], fits: |_| true };
        Self::new([axis], labels, |label| [Value::Text(label.to_string())])
    }

    /// An axis of types that the function is compiled for, given their `type_name`s.
    #[must_use]
    pub fn types(name: &'static str, parameter: &'static str, type_names: &[&str]) -> Self {
        let short: Vec<_> = type_names.iter().map(|name| type_label(name)).collect();
        let labels = short.iter().zip(type_names).map(|(label, full)| -> &dyn ToString {
            let is_ambiguous =
                short.iter().zip(type_names).any(|(other, other_full)| other == label && other_full != full);
            if is_ambiguous { full } else { label }
        });
        Self::constants(name, parameter, &labels.collect::<Vec<_>>())
    }
}

/// Number types as nvbench names them, and others without their modules.
fn type_label(type_name: &str) -> String {
    match type_name.split_at_checked(1) {
        Some((sign @ ("i" | "u"), "size")) => format!("{}{}", sign.to_uppercase(), usize::BITS),
        Some(("i" | "u" | "f", bits)) if bits.parse::<u8>().is_ok() => type_name.to_uppercase(),
        _ => {
            let paths = type_name.split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
            paths.filter_map(|path| path.rsplit("::").next()).collect()
        }
    }
}

/// A parameter of type `T`. Only `new` has bounds, so a type that cannot be an axis is one error.
pub struct Typed<T> {
    name: &'static str,
    parameter: &'static str,
    spec: fn(&str, &str) -> AxisSpec,
    to_value: fn(&T) -> Value,
    from_value: fn(&Value) -> Option<T>,
}

impl<T> Typed<T> {
    #[must_use]
    pub const fn new(name: &'static str, parameter: &'static str) -> Self
    where
        T: AxisValue,
    {
        Self { name, parameter, spec: AxisSpec::of::<T>, to_value: T::to_value, from_value: T::from_value }
    }

    #[must_use]
    pub fn spec(&self) -> AxisSpec {
        (self.spec)(self.name, self.parameter)
    }

    pub fn value(&self, item: impl Item<T>) -> Value {
        (self.to_value)(&item.into_value())
    }

    /// The argument for a state.
    ///
    /// # Errors
    /// If the state has no such value, as when it was planned by another build.
    pub fn read(&self, call: &Call) -> Result<T> {
        let value =
            call.job.state.point.iter().find(|at| at.axis == self.name).and_then(|at| (self.from_value)(&at.value));
        value.ok_or_else(|| error!("the state has no value that fits the parameter `{}`", self.parameter))
    }
}

/// What an axis's expression may yield for a parameter of type `T`.
#[diagnostic::on_unimplemented(
    message = "this axis yields `{Self}`, where `{T}` is needed",
    label = "give values of the parameter's type, or change the parameter"
)]
pub trait Item<T> {
    fn into_value(self) -> T;
}

#[diagnostic::do_not_recommend]
impl<T> Item<T> for T {
    fn into_value(self) -> T {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Item<T> for &T {
    fn into_value(self) -> T {
        self.clone()
    }
}

macro_rules! strings {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Item<$to> for $from {
            fn into_value(self) -> $to {
                $convert(self.to_string())
            }
        }
    )*};
}

strings! {
    &str => String: String::from;
    &&str => String: String::from;
    String => &'static str: String::leak;
    &String => &'static str: String::leak;
}

/// The types that an axis of powers of two can have.
#[diagnostic::on_unimplemented(
    message = "`pow2` needs an integer parameter, and this one is `{Self}`",
    label = "make the parameter an integer, or list the values"
)]
pub trait Integer {}

macro_rules! integers {
    ($($type:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $type {}
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_named_as_nvbench_names_them() {
        let names = [
            "f32",
            "u8",
            "i128",
            "bool",
            "half::binary16::f16",
            "alloc::vec::Vec<(u8, a::b::C)>",
            "a::Tile",
            "b::Tile",
        ];
        let labels: Vec<_> = Dimension::types("T", "T", &names).rows.iter().map(|row| row[0].to_string()).collect();
        assert_eq!(labels, ["F32", "U8", "I128", "bool", "f16", "Vec<(u8, C)>", "a::Tile", "b::Tile"]);
    }
}
