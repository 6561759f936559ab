//! What the Python package needs beyond the public API. It is not part of the API, and changes with that package.

mod benchmarks;
mod calls;
mod tables;

use std::ffi::OsString;

pub use self::benchmarks::{AxisType, Declaration, DeclaredAxes, run};
pub use self::calls::{MOST_CANDIDATES, fastest, measure, quantile_s, set};
pub use self::tables::{measurement_table, race_table};
pub use crate::device::borrowed;
pub use crate::measure::work::{Stop, Work};
pub use crate::runner::{Language, Program, RUST};

/// The most states that a benchmark may have.
pub const MAX_STATES: usize = crate::suite::MAX_STATES;

/// What `main!()` does in a process that is not a worker. Returns the exit status.
#[must_use]
pub fn main(arguments: Vec<OsString>, program: Program) -> u8 {
    crate::runner::run(arguments, false, false, program)
}

/// The `gpu-timing` command. Returns the exit status.
#[must_use]
pub fn command(arguments: Vec<OsString>) -> u8 {
    crate::cli::run(arguments)
}
