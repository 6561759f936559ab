//! How long your GPU work really takes, on CUDA, OpenCL and wgpu, by one attribute.
//!
//! ```no_run
//! use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};
//!
//! #[gpu_benchmark(axes = (n = pow2(10..=12)))]
//! fn sum(bench: &mut Bench<Host>, n: usize) -> Outcome {
//!     let values = vec![1.0f32; n];
//!     bench.items(n).reads::<f32>(n);
//!     bench.run(|| Ok(values.iter().sum::<f32>()))
//! }
//!
//! gpu_timing::main!();
//! ```
//!
//! - [`gpu_benchmark`] measures work over a sweep of parameters, and [`main!`] runs the benchmarks.
//! - [`gpu_test`] runs a test on every device that can support it.
//! - [`gpu_region`], [`region!`] and [`in_region!`] time parts of a running application, while a [`Profile`] runs.
//! - [`Measurer`] measures one piece of work, or finds the fastest of several, with a plain call.
//! - [`Suite`] runs benchmarks that are made at run time. It gives a [`Run`], which [`compare`](fn@compare) judges.
//! - [`Timer`] is a plain stopwatch on a stream or queue.
//!
//! # Features
//!
//! Four are on by default. `cuda` and `opencl` are backends, whose drivers load at run time. `harness` is benchmarks and
//! tests. `regions` is timing inside an application.
//!
//! `wgpu-31` and `wgpu-30` add the modules `wgpu31` and `wgpu30`, for those versions of wgpu. `tracing` adds
//! `RegionLayer`, which makes regions of that crate's spans.

// The docs link to items of every feature, and shared code has parts that only one feature uses.
#![cfg_attr(
    not(all(feature = "cuda", feature = "opencl", feature = "harness", feature = "regions")),
    allow(rustdoc::broken_intra_doc_links, dead_code)
)]

#[cfg(feature = "harness")]
mod attributes;
#[cfg(feature = "harness")]
mod cli;
mod device;
mod error;
#[cfg(any(feature = "harness", feature = "regions"))]
mod few;
#[cfg(any(feature = "harness", feature = "regions"))]
mod kernel_name;
#[cfg(feature = "harness")]
mod measure;
mod profile;
#[cfg(feature = "__python")]
#[doc(hidden)]
pub mod python;
mod region;
#[cfg(feature = "harness")]
mod registry;
#[cfg(any(feature = "harness", feature = "regions"))]
mod render;
#[cfg(feature = "harness")]
mod results;
#[cfg(feature = "harness")]
mod runner;
mod sorted;
#[cfg(feature = "harness")]
mod suggest;
#[cfg(feature = "harness")]
mod suite;
mod timer;

/// The wgpu backend, for wgpu 30. It is the same as `wgpu31`.
#[cfg(feature = "wgpu-30")]
#[path = "wgpu"]
#[allow(clippy::duplicate_mod)]
pub mod wgpu30 {
    #[path = "api.rs"]
    mod api;

    pub use self::api::*;
    use crate::device::wgpu::v30::backend;
}

/// The wgpu backend, for wgpu 31: its devices, and regions and timers in encoders and passes.
#[cfg(feature = "wgpu-31")]
#[path = "wgpu"]
#[allow(clippy::duplicate_mod)]
pub mod wgpu31 {
    #[path = "api.rs"]
    mod api;

    pub use self::api::*;
    use crate::device::wgpu::v31::backend;
}

#[cfg(feature = "cuda")]
pub use cudarc;
#[cfg(feature = "opencl")]
pub use opencl3;

#[cfg(any(feature = "cuda", feature = "opencl"))]
pub use self::device::CompilerOptions;
#[cfg(feature = "cuda")]
pub use self::device::Cuda;
pub use self::device::{Backend, Capability, DeviceInfo, DeviceKind, Host, Target};
#[cfg(feature = "opencl")]
pub use self::device::{Command, OpenCl, Trackable};
pub use self::error::{Error, ErrorKind, Outcome};
pub use self::profile::{Profile, ProfileBuilder};
#[cfg(feature = "tracing")]
pub use self::region::RegionLayer;
pub use self::region::record::{Breakdown, KernelRow, ProfileReport, RegionRow, Timing, TracedDevice};
pub use self::region::{InRegion, Region, gpu_region};
#[cfg(feature = "opencl")]
pub use self::region::{queue_properties, track};
pub use self::timer::{Timer, TimerGroup};
#[cfg(feature = "harness")]
pub use {
    self::attributes::{gpu_benchmark, gpu_test},
    self::device::{WorkOutput, inspection::OccupancyLimit, sampler::Cache},
    self::measure::stopping::{Parameter, Parameters, StoppingCriterion},
    self::measure::{Bench, Measurer, Race, measure, measure_with},
    self::results::compare::{
        Change, Comparison, FailOn, Finding, Gate, Row as ComparedState, TimeKind, Verdict, compare, ranking::Rank,
    },
    self::results::{
        ActivityTime, AxisValue, Doubt, DoubtKind, ExplainedKernel, Figure, Interval, KernelFinding, KernelFindingKind,
        Measurement, Method, Run, Settings, Spread, StateId, StateResult, Times, Value,
    },
    self::suite::{BenchmarkBuilder, Observer, Suite, devices::devices},
    gpu_timing_macros::AxisValue,
};

/// What generated code calls. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use inventory;

    /// What `region!` expands to.
    pub mod region {
        pub use gpu_timing_macros::if_constant_name;

        pub use crate::region::encoder::{Hold, Lent, Opening};
        pub use crate::region::future::Task;
        pub use crate::region::guard::{BorrowedTarget, ClonedTarget, Site, is_on, keep, off, open};
    }

    #[cfg(feature = "harness")]
    pub use crate::{
        cli::main as cli,
        measure::{is_optimised, stopping::Criterion},
        registry::{Deviation, Entry, Subject, Typed, returned},
        results::settings::{Assign, sustained},
        runner::{Program, RUST, main, run_benchmarks_in_libtest, run_in_libtest},
        suite::{Dimension, Kind},
    };

    /// The names that an attribute's settings may use without an import.
    #[cfg(feature = "harness")]
    pub mod setting_values {
        pub use crate::Cache::*;
        pub use crate::Method::*;
        pub use crate::Timing::*;
    }
}
