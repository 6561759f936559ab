//! Struct expressions for the types that users cannot write one for.

/// Builds a `#[non_exhaustive]` struct outside its own crate. With no `..rest`, the other fields are the default's.
#[macro_export]
macro_rules! make {
    ($type:path { $($field:ident $(: $value:expr)?),+ $(,)? }) => {
        $crate::make!($type { $($field $(: $value)?,)+ ..<$type>::default() })
    };
    ($type:path { $($field:ident $(: $value:expr)?,)+ ..$rest:expr }) => {{
        // The values come first, as in a struct expression, since they may read what `rest` moves.
        let (values, mut made): (_, $type) = (($($crate::make!(@value $field $($value)?),)+), $rest);
        ($(made.$field,)+) = values;
        made
    }};
    (@value $field:ident) => { $field };
    (@value $field:ident $value:expr) => { $value };
}
