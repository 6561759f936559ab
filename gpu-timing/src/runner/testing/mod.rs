//! Test mode: every test, and every benchmark once, as one case for each device.

mod cases;
mod libtest;
mod mimic;

pub use libtest::{run_benchmarks_in_libtest, run_in_libtest};
pub(super) use mimic::run;
