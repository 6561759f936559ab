//! Axes and their values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A value of an axis or of a user's column, as reports and files hold it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Value {
    /// Any integer.
    Int(#[serde(with = "wide")] i128),
    /// A finite number.
    Float(f64),
    /// A string, a `bool`, an enum's variant or a type's name.
    Text(String),
}

/// A parsed JSON number has 64 bits, so a wider integer is written as text.
mod wide {
    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(value: &i128, to: S) -> Result<S::Ok, S::Error> {
        if let Ok(narrow) = i64::try_from(*value) { to.serialize_i64(narrow) } else { to.collect_str(value) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<i128, D::Error> {
        serde_json::Value::deserialize(from)?.to_string().trim_matches('"').parse().map_err(de::Error::custom)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Float(value) if *value != 0.0 && !(1e-4..1e15).contains(&value.abs()) => write!(f, "{value:e}"),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum AxisKind {
    Int,
    /// Integers that were given as exponents, and are shown so.
    Pow2,
    Float,
    Text,
    /// Types or constants that were compiled in.
    Type,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub name: String,
    pub kind: AxisKind,
    pub values: Vec<Value>,
}

/// Where a state is on one axis.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Coordinate {
    pub axis: String,
    pub kind: AxisKind,
    pub value: Value,
}

impl AxisKind {
    /// The exponent by which `value` is shown, on an axis of powers of two.
    pub fn exponent(self, value: &Value) -> Option<u32> {
        match (self, value) {
            (Self::Pow2, &Value::Int(value)) if value > 0 && value.count_ones() == 1 => Some(value.ilog2()),
            _ => None,
        }
    }

    pub fn show(self, value: &Value) -> String {
        match (self.exponent(value), value) {
            (Some(exponent), _) => format!("2^{exponent}"),
            // nvbench makes ranges by adding, which gives 0.00030000000000000003.
            (_, &Value::Float(value)) => Value::Float(format!("{value:.13e}").parse().unwrap_or(value)).to_string(),
            _ => value.to_string(),
        }
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.axis, self.kind.show(&self.value))
    }
}

/// A type that a benchmark's parameter can have: an integer, a float, `bool`, `&str`, `String`, or an
/// enum with `#[derive(Clone, gpu_timing::AxisValue)]`. Implement it only by that derive.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of an axis",
    label = "use an integer, a float, `bool`, `&str` or `String`",
    note = "for an enum of your own, add `#[derive(Clone, gpu_timing::AxisValue)]`"
)]
pub trait AxisValue: Clone + 'static {
    #[doc(hidden)]
    const KIND: AxisKind = AxisKind::Text;

    /// Every value's text, for a type that has only a few.
    #[doc(hidden)]
    const CHOICES: &'static [&'static str] = &[];

    #[doc(hidden)]
    fn to_value(&self) -> Value;

    #[doc(hidden)]
    fn from_value(value: &Value) -> Option<Self>;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                i128::try_from(value).map_or_else(|_| Self::Text(value.to_string()), Self::Int)
            }
        }

        #[diagnostic::do_not_recommend]
        impl AxisValue for $type {
            const KIND: AxisKind = AxisKind::Int;

            fn to_value(&self) -> Value {
                (*self).into()
            }

            fn from_value(value: &Value) -> Option<Self> {
                let &Value::Int(value) = value else { return None };
                Self::try_from(value).ok()
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

macro_rules! floats {
    ($($type:ty)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                // By way of its text, so that `0.1f32` stays 0.1. JSON has no infinity.
                let text = value.to_string();
                text.parse().ok().filter(|_| value.is_finite()).map_or(Self::Text(text), Self::Float)
            }
        }

        #[diagnostic::do_not_recommend]
        impl AxisValue for $type {
            const KIND: AxisKind = AxisKind::Float;

            fn to_value(&self) -> Value {
                (*self).into()
            }

            fn from_value(value: &Value) -> Option<Self> {
                let &Value::Float(value) = value else { return None };
                Some(value as Self).filter(|narrowed| narrowed.is_finite() && (*narrowed == 0.0) == (value == 0.0))
            }
        }
    )*};
}

floats!(f32 f64);

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Text(value.to_string())
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl From<String> for Value {
    fn from(value: String) -> Self {
        Self::Text(value)
    }
}

#[diagnostic::do_not_recommend]
impl AxisValue for bool {
    const CHOICES: &'static [&'static str] = &["false", "true"];

    fn to_value(&self) -> Value {
        (*self).into()
    }

    fn from_value(value: &Value) -> Option<Self> {
        value.to_string().parse().ok()
    }
}

#[diagnostic::do_not_recommend]
impl AxisValue for String {
    fn to_value(&self) -> Value {
        self.as_str().into()
    }

    fn from_value(value: &Value) -> Option<Self> {
        Some(value.to_string())
    }
}

#[diagnostic::do_not_recommend]
impl AxisValue for &'static str {
    fn to_value(&self) -> Value {
        (*self).into()
    }

    fn from_value(value: &Value) -> Option<Self> {
        // A few bytes a state, and a parameter may then be `&'static str`.
        Some(value.to_string().leak())
    }
}
