//! The attribute and the macro, with their documentation.

/// Times every call of a function, on the device, while a [`Profile`](crate::Profile) or a benchmark is running.
///
/// The region closes however the function is left: at its end, by `return` or `?`, or by a panic. It never waits for
/// the device, and a failure to time never fails the function.
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `name = "..."` | The row's name, a constant `&str` | The function's name |
/// | `on = ...` | The stream, queue, [`Host`](crate::Host) or [`Target`](crate::Target) | The parameter named `stream` or `queue`; else the target of the region around it; else the host |
/// | `label = ...` | Any `Display` value. Each value has its own row: `upload[local]` | None |
///
/// `on` and `label` can use the function's parameters. They are borrowed, and evaluated only while regions are on.
///
/// ```
/// use gpu_timing::{Host, Profile, Target, gpu_region};
///
/// struct Solver {
///     queue: Target,
/// }
///
/// impl Solver {
///     #[gpu_region(name = "upload", on = self.queue, label = locality)]
///     fn upload_atoms(&mut self, locality: &str) {}
/// }
///
/// # fn main() -> gpu_timing::Outcome {
/// let profile = Profile::start()?;
/// Solver { queue: Host.into() }.upload_atoms("local");
/// assert_eq!(profile.finish()?.regions[0].path, ["upload[local]"]);
/// # Ok(()) }
/// ```
pub use gpu_timing_macros::gpu_region;

/// Opens a region that lasts until the [`Region`](crate::Region) that it returns is dropped.
///
/// The name is a constant `&str`. The target and the label are optional, and are those of [`gpu_region`].
///
/// ```
/// use gpu_timing::{Host, region};
///
/// let _setup = region!("set up", Host);
/// for file in ["a.gro", "b.top"] {
///     let _read = region!("read", label = file); // on the same target as the region around it
/// }
/// ```
#[macro_export]
macro_rules! region {
    (@open $name:expr, $on:expr, $label:expr) => {{
        $crate::__register_region!($name);
        if $crate::__private::region::is_on() {
            #[allow(unused_imports)]
            use $crate::__private::region::{BorrowedTarget as _, ClonedTarget as _};
            $crate::__private::region::open($name, $on, $label)
        } else {
            $crate::__private::region::off()
        }
    }};
    ($name:expr $(,)?) => {
        $crate::region!(@open $name, ::core::option::Option::None, ::core::option::Option::None)
    };
    ($name:expr, label = $label:expr $(,)?) => {
        $crate::region!(@open $name, ::core::option::Option::None, ::core::option::Option::Some(&&$label))
    };
    ($name:expr, label = $label:expr, on = $on:expr $(,)?) => {
        $crate::region!($name, $on, label = $label)
    };
    ($name:expr, on = $on:expr $(, label = $label:expr)? $(,)?) => {
        $crate::region!($name, $on $(, label = $label)?)
    };
    ($name:expr, $on:expr $(,)?) => {
        $crate::region!(
            @open $name, ::core::option::Option::Some((&$on).to_region_target()), ::core::option::Option::None
        )
    };
    ($name:expr, $on:expr, label = $label:expr $(,)?) => {
        $crate::region!(
            @open $name, ::core::option::Option::Some((&$on).to_region_target()), ::core::option::Option::Some(&&$label)
        )
    };
}

#[cfg(feature = "regions")]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_region {
    ($name:expr) => {
        $crate::__private::inventory::submit!($crate::__private::region::Site($name));
    };
}

#[cfg(not(feature = "regions"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_region {
    ($name:expr) => {
        const _: &str = $name;
    };
}
