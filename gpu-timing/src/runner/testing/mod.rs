//! Test mode: every test, and every benchmark once, as one case for each device.

mod cases;
mod deviations;
mod flags;
mod judge;
mod libtest;
mod matrix;
mod mimic;
mod verdict;

pub use libtest::{run_benchmarks_in_libtest, run_in_libtest};
pub(super) use mimic::run;
