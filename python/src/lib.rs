//! `gpu_timing._native`. It hands Python's callables to the engine, and the engine's results back as plain data.

mod bench;
mod calls;
mod errors;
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
        program::{command, declare, main, serve},
        regions::{Profile, Region, regions_are_on},
        targets::{Target, set_environment, set_torch_profiler},
    };

    #[pymodule_export]
    const MAX_STATES: usize = gpu_timing::embed::MAX_STATES;
    #[pymodule_export]
    const MOST_CANDIDATES: usize = gpu_timing::embed::MOST_CANDIDATES;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
