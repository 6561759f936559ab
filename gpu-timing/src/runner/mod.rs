//! What `main!()` does: flags, the console, signals, outputs and test mode, around a [`Suite`](crate::Suite).

pub(crate) mod console;
mod flags;
mod interrupt;
mod judging;
pub(crate) mod listing;
mod meta;
mod outputs;
mod resume;
mod saved;
mod select;
mod serve;
mod stdio;
mod summary;
mod sweep;
mod testing;
pub(crate) mod verdict;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;

pub use testing::{run_benchmarks_in_libtest, run_in_libtest};

/// A state or a test failed.
const FAILED: u8 = 1;
/// The command line or the registry was refused, or an output could not be written.
pub(crate) const REFUSED: u8 = 2;
/// Ctrl-C or SIGTERM.
const INTERRUPTED: u8 = 130;

/// The body of `main!()`. `package_folder` is where the user's git commit is looked up.
#[must_use]
pub fn main(tests_by_default: bool, matrix_by_default: bool, package_folder: Option<&str>) -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == serve::FLAG) {
        crate::Suite::registered().serve();
    }
    crate::device::process::claim();
    // `cargo bench -- --test` passes both.
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    let ended = if has("--test") || (tests_by_default && !has("--bench")) {
        testing::run(arguments, matrix_by_default)
    } else {
        sweep::run(arguments, package_folder)
    };
    ExitCode::from(ended.unwrap_or_else(|error| {
        console::error(&error);
        REFUSED
    }))
}
