//! The attribute and the macro, with their documentation.

/// Times every call of a function, on the device, while a [`Profile`](crate::Profile) or a benchmark is running.
///
/// The region closes however the function is left: at its end, by `return` or `?`, or by a panic. It never waits for
/// the device, and a failure to time never fails the function.
///
/// | Argument | Meaning | Default |
/// |---|---|---|
/// | `name = "..."` | The row's name: a constant `&str`, or any `Display` value | The function's name |
/// | `on = ...` | The stream, queue, [`Host`](crate::Host) or [`Target`](crate::Target) | The parameter named `stream` or `queue`; else the target of the region around it; else the host |
/// | `label = ...` | Any `Display` value. Each value has its own row: `upload[local]` | None |
///
/// A function with a parameter `encoder: &mut wgpu::CommandEncoder` is timed in that encoder, and `on` can name such a
/// parameter too. That needs a wgpu feature.
///
/// All three can use the function's parameters. They are borrowed, and evaluated only while regions are on.
///
/// On an `async fn`, it wraps the body as [`in_region!`](crate::in_region) does.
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
/// The name, the target and the label are those of [`gpu_region`], and the last two are optional. Hold the guard across
/// an `.await` only in a future that is itself a region.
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
    ($name:expr $(, $($target_and_label:tt)*)?) => {
        $crate::__region!([$crate::__private::region::open, $crate::__private::region::off] $name $(, $($target_and_label)*)?)
    };
}

/// Makes a future a region. After the future come the arguments of [`region!`].
///
/// The region is entered for each poll, on whichever thread makes it, so the time for which the future waits is not in
/// it. The whole future is one call. Its parent is the region that is open where the macro is, even if it is spawned.
///
/// ```
/// use gpu_timing::in_region;
///
/// async fn serve(model: &str) -> usize {
///     in_region!(async { 42 }, "decode", label = model).await
/// }
/// ```
#[macro_export]
macro_rules! in_region {
    ($future:expr, $name:expr $(, $($target_and_label:tt)*)?) => {
        $crate::__private::region::Task::around(
            $crate::__region!(
                [$crate::__private::region::Task::open, $crate::__private::region::Task::off]
                $name $(, $($target_and_label)*)?
            ),
            $future,
        )
    };
}

/// Takes the functions to call when regions are on and off, and then a region's arguments.
#[doc(hidden)]
#[macro_export]
macro_rules! __region {
    (@open [$open:path, $off:path] $name:expr, $on:expr, $label:expr) => {{
        $crate::__register_region!($crate::__private::region::if_constant_name!($name, { $name } { "" }));
        if $crate::__private::region::is_on() {
            #[allow(unused_imports)]
            use $crate::__private::region::{BorrowedTarget as _, ClonedTarget as _};
            $open(
                $crate::__private::region::if_constant_name!($name, { $name } { $crate::__private::region::keep(&&$name) }),
                $on,
                $label,
            )
        } else {
            $off()
        }
    }};
    ($calls:tt $name:expr $(,)?) => {
        $crate::__region!(@open $calls $name, ::core::option::Option::None, ::core::option::Option::None)
    };
    ($calls:tt $name:expr, label = $label:expr $(,)?) => {
        $crate::__region!(@open $calls $name, ::core::option::Option::None, ::core::option::Option::Some(&&$label))
    };
    ($calls:tt $name:expr, label = $label:expr, on = $on:expr $(,)?) => {
        $crate::__region!($calls $name, $on, label = $label)
    };
    ($calls:tt $name:expr, on = $on:expr $(, label = $label:expr)? $(,)?) => {
        $crate::__region!($calls $name, $on $(, label = $label)?)
    };
    ($calls:tt $name:expr, $on:expr $(,)?) => {
        $crate::__region!(
            @open $calls $name, ::core::option::Option::Some((&$on).to_region_target()), ::core::option::Option::None
        )
    };
    ($calls:tt $name:expr, $on:expr, label = $label:expr $(,)?) => {
        $crate::__region!(
            @open $calls $name,
            ::core::option::Option::Some((&$on).to_region_target()),
            ::core::option::Option::Some(&&$label)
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
