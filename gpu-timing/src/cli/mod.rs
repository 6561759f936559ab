//! The `gpu-timing` command: one file for each subcommand.
//!
//! The functions that only the command uses are `#[inline]`, here and in the modules below. That leaves them to the
//! binary that calls them, where otherwise every user's build of the library would optimise them.

mod against;
mod compare;
mod counters;
mod devices;
mod files;
mod merge;
mod report;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ArgMatches, Command};

use crate::error::{Result, bail};
use crate::runner::{REFUSED, console};

/// A subcommand's flags, and its body, which returns the exit status.
type Subcommand = (fn() -> Command, fn(&ArgMatches) -> Result<u8>);

const SUBCOMMANDS: &[Subcommand] = &[
    (compare::command, compare::run),
    (against::command, against::run),
    (report::command, report::run),
    (merge::command, merge::run),
    (devices::command, devices::run),
    (counters::command, counters::run),
];

/// The body of the binary. Any error ends it with status 2, as a flag that clap refuses does.
#[must_use]
#[inline]
pub fn main() -> ExitCode {
    ExitCode::from(run(std::env::args_os().collect()))
}

#[inline]
pub(crate) fn run(arguments: Vec<OsString>) -> u8 {
    let matches = Command::new("gpu-timing")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Compares, merges and shows the results of gpu-timing and nvbench.")
        .max_term_width(120)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(SUBCOMMANDS.iter().map(|(command, _)| command()))
        .get_matches_from(against::with_shared_flags_first(arguments));
    let (name, matches) = matches.subcommand().expect("clap requires one");
    let (_, run) = SUBCOMMANDS.iter().find(|(command, _)| command().get_name() == name).expect("clap knows no other");
    run(matches).unwrap_or_else(|error| {
        console::error(&error);
        REFUSED
    })
}

/// Prints text that may have colour codes. A reader that has gone, such as `head`, is no error.
#[inline]
fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => bail!("stdout cannot be written: {error}"),
        _ => Ok(()),
    }
}
