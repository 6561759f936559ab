//! The harness's attributes and macros, with their documentation.

/// Registers a function as a benchmark, which [`main!`](crate::main) measures on every device of its
/// backend, at every point of its axes.
///
/// The first parameter chooses the backend and the form. With a [`Bench`](crate::Bench), the function
/// sets up, calls `run` with the work, and may check the result. With a device, the whole body is timed.
/// The function returns `()` or any `Result<(), impl Display>`.
///
/// ```
/// use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};
///
/// #[gpu_benchmark(axes = (n = [1_000, 1_000_000]))]
/// fn sort(bench: &mut Bench<Host>, n: u32) -> Outcome {
///     let mut values = Vec::new();
///     bench.items(n as usize);
///     bench.run_with_reset(&mut values, |values| Ok(*values = (0..n).rev().collect()), |values| Ok(values.sort()))
/// }
///
/// #[gpu_benchmark(axes = (micros = [10, 100]))]
/// fn sleep(_: &Host, micros: u64) {
///     std::thread::sleep(std::time::Duration::from_micros(micros));
/// }
/// ```
///
/// # `axes`
///
/// Each further parameter, and each type or const parameter, has an axis of the same name.
///
/// ```
/// # use gpu_timing::{Host, gpu_benchmark};
/// #[derive(Clone, gpu_timing::AxisValue)]
/// enum Layout { Row, Column }
///
/// #[gpu_benchmark(axes = (
///     T = [f32, f64],                      // types
///     N = [4, 8],                          // constants
///     size as "Elements" = pow2(10..=20),  // exponents, under another display name
///     step = (1..10).step_by(4),           // any `IntoIterator`
///     layout = [Layout::Row, Layout::Column],
///     (m, k) = [(64, 128), (256, 32)],     // zipped: two states, not four
/// ))]
/// fn sweep<T, const N: usize>(_: &Host, size: usize, step: u8, layout: Layout, m: u32, k: u32) {}
/// ```
///
/// [`type_list!`](crate::type_list) names a list of types for use in many benchmarks.
///
/// # `name`, `tags`, `requires` and `on_request`
///
/// ```
/// # use gpu_timing::{OpenCl, gpu_benchmark};
/// #[gpu_benchmark(name = "axpy", tags = ["blas"], requires = [Fp64], on_request = true)]
/// fn axpy_on_opencl(gpu: &OpenCl) {}
/// ```
///
/// Benchmarks may share a name if they are on different backends and have the same axes. `--tag` selects
/// by tag. A device that lacks a required [`Capability`](crate::Capability) skips the benchmark.
/// With `on_request = true`, a long sweep runs only when it is selected by name, filter or tag.
///
/// # `baseline`
///
/// ```
/// # use gpu_timing::{Host, gpu_benchmark};
/// #[gpu_benchmark(axes = (variant = ["naive", "tiled"], n = [64, 512]), baseline = (variant = "naive"))]
/// fn multiply(_: &Host, variant: &str, n: usize) {}
/// ```
///
/// Each state's time is also given as a ratio to this variant's, and the fastest variant, or a tie, is named
/// at each point of the other axes. A baseline may name several axes, types and constants among them.
///
/// # Settings
///
/// Any field of [`Settings`](crate::Settings) is a key, and `parameters` holds those of the stopping
/// criterion. They are the benchmark's defaults, which flags override.
///
/// ```
/// # use gpu_timing::{Host, gpu_benchmark};
/// #[gpu_benchmark(cache = Clean, timeout = 2.5, stopping_criterion = "stdrel", parameters = (max_noise = 1))]
/// fn noisy(_: &Host) {}
/// ```
pub use gpu_timing_macros::gpu_benchmark;
/// Registers a function as a test, which runs on every device of its backend that has what it
/// `requires`, at every point of its `axes`. Those keys, `name` and `hang_timeout` are as for
/// [`gpu_benchmark`].
///
/// ```
/// use gpu_timing::{OpenCl, Outcome, gpu_test};
///
/// #[gpu_test(requires = [Fp64], axes = (digits = [3, 15]))]
/// fn doubles_compile(gpu: &OpenCl, digits: u32) -> Outcome {
///     gpu.compile(&format!("kernel void scale(global double *x) {{ *x *= 1e-{digits}; }}"))?;
///     Ok(())
/// }
/// ```
///
/// Under [`main!`](crate::main) with `harness = false`, each device is a case of its own, in a supervised
/// process. In an ordinary test module it is one `#[test]` over all devices.
///
/// `GPU_TIMING_DEVICES` chooses the devices, as `--devices` does. `GPU_TIMING_REQUIRE` lists backends and
/// capabilities, such as `opencl,fp64`, whose absence fails a case that would have been ignored.
pub use gpu_timing_macros::gpu_test;

/// Defines `main`, which runs the benchmarks and tests that are linked into the program.
///
/// | Run as | It does |
/// |---|---|
/// | A binary, or `cargo bench` | Measures the benchmarks |
/// | `cargo test` or nextest | Runs every test, and every benchmark once, as one case for each device |
///
/// `--bench` and `--test` choose outright, and `main!(tests)` makes tests a binary's default. `main!(matrix)`
/// does too, and ends the run with a table of tests by devices, as `--matrix` does. A `[[bench]]` or `[[test]]`
/// target needs `harness = false`.
#[macro_export]
macro_rules! main {
    () => {
        $crate::main!(@default ::core::cfg!(test), false);
    };
    (tests) => {
        $crate::main!(@default true, false);
    };
    (matrix) => {
        $crate::main!(@default true, true);
    };
    (@default $tests:expr, $matrix:expr) => {
        fn main() -> ::std::process::ExitCode {
            let program = $crate::__private::Program {
                package: ::core::option_env!("CARGO_PKG_NAME"),
                target: ::core::option_env!("CARGO_CRATE_NAME"),
                folder: ::core::option_env!("CARGO_MANIFEST_DIR"),
                language: &$crate::__private::RUST,
            };
            $crate::__private::main($tests, $matrix, program)
        }

        // Only libtest's harness keeps a `#[test]`. Cargo builds every binary with it too, so there it
        // is no mistake.
        #[::core::prelude::v1::test]
        fn benchmarks_run_once_but_only_harness_false_measures_them() {
            const _: () = ::core::assert!(
                ::core::option_env!("CARGO_BIN_NAME").is_some(),
                "gpu_timing::main!() needs `harness = false` in this target's section of Cargo.toml"
            );
            $crate::__private::run_benchmarks_in_libtest();
        }
    };
}

/// Records that a test is known to fail on one driver, so that the check itself need not be weakened.
///
/// ```
/// gpu_timing::known_deviation! {
///     test = "buffers::sub_buffers_alias",        // its path within the crate
///     driver = "Portable Computing Language 3.1", // part of `DeviceInfo::driver`
///     fails_with = "origin=4096",                 // part of the failure: its point, or its message
///     reason = "a sub-buffer is a copy",
/// }
/// ```
///
/// The test still runs at every point, and is shown as a known deviation, not as passed. It fails if it
/// fails in any other way, or no longer fails in this one.
#[macro_export]
macro_rules! known_deviation {
    (test = $test:expr, driver = $driver:expr, fails_with = $fails_with:expr, reason = $reason:expr $(,)?) => {
        $crate::__private::inventory::submit!($crate::__private::Deviation {
            test: $test,
            driver: $driver,
            fails_with: $fails_with,
            reason: $reason,
            file: ::core::file!(),
            line: ::core::line!(),
        });
    };
}

/// Names a list of types, for the type axes of many benchmarks and tests.
///
/// The list can be imported within its crate. Its types are looked up where it is used.
///
/// ```
/// # use gpu_timing::{Host, gpu_benchmark};
/// gpu_timing::type_list!(Floats = [f32, f64]);
///
/// #[gpu_benchmark(axes = (T = Floats))]
/// fn zeroes<T: Default>(_: &Host) {
///     std::hint::black_box(T::default());
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! type_list {
    ($name:ident = $types:tt) => {
        $crate::type_list!(@define ($) $name $types);
    };
    // `$d` is a dollar sign, which the inner macro cannot otherwise be given.
    (@define ($d:tt) $name:ident $types:tt) => {
        macro_rules! $name {
            ([$d($d attribute:tt)*] [$d($d others:tt)*] [$d($d before:tt)*] [$d($d after:tt)*] $d($d item:tt)*) => {
                #[$d($d attribute)*($d($d others)* axes = ($d($d before)* $types $d($d after)*))]
                $d($d item)*
            };
        }
        #[allow(unused_imports)]
        pub(crate) use $name;
    };
}
