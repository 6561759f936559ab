//! `gpu_timing._native`. It hands Python's callables to the engine, and the engine's results back as plain data.

mod bench;
mod calls;
mod errors;
#[cfg(unix)]
mod forked;
mod harness;
mod profile;
mod program;
mod regions;
mod targets;
mod work;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        bench::Bench,
        calls::{Settings, fastest, measure},
        harness::{Lock, State, check_flags, conclude},
        profile::{Profile, operator_watcher},
        program::{command, declare, forget_benchmarks, main, serve},
        regions::{Region, regions_are_on, switch_regions},
        targets::{Target, has_cuda_context, is_cuda_started, set_environment, set_torch_profiler},
    };

    #[pymodule_export]
    const MAX_STATES: usize = gpu_timing::embed::MAX_STATES;
    #[pymodule_export]
    const MOST_CANDIDATES: usize = gpu_timing::embed::MOST_CANDIDATES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
