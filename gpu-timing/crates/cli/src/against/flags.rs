//! The command line of `gpu-timing against`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use gpu_timing::__private::verdict;

use super::cargo;

/// Flags that the programs have too, but that are about the whole comparison. Each says whether it takes a value.
const SHARED: [(&str, bool); 7] = [
    ("--threshold", true),
    ("--gate-times", true),
    ("--fail-on", true),
    ("--allow-missing", false),
    ("--comparison-md", true),
    ("--comparison-json", true),
    ("--html", true),
];

pub(crate) fn command() -> Command {
    let output = |long: &'static str| Arg::new(long).long(long).value_name("PATH").value_parser(value_parser!(PathBuf));
    Command::new("against")
        .about("Builds a git revision beside the working tree, and compares the two's benchmarks")
        .override_usage("gpu-timing against [OPTIONS] REV [cargo bench's arguments] [-- PROGRAM FLAGS...]")
        .after_help(format!(
            "Cargo's flags, such as `--bench NAME`, `-p`, `--workspace` and `--features`, go to both builds.\n\nExit status: {}",
            verdict::EXIT_STATUS
        ))
        .args_override_self(true)
        .args([
            Arg::new("revision").value_name("REV").required(true).help("The old side: a branch, a tag or a commit"),
            Arg::new("filter").value_name("FILTER").help("Compare the benchmarks whose names match this"),
            Arg::new("forwarded")
                .value_name("PROGRAM FLAGS")
                .action(ArgAction::Append)
                .last(true)
                .help("Flags for each benchmark program, such as `--devices cuda`"),
        ])
        .args(verdict::gate_flags())
        .args([
            output("markdown").visible_alias("md").alias("comparison-md").help("Write a pull request's comment"),
            output("html").help("Write one page that works offline"),
            output("json").alias("comparison-json").help("Write the comparison as JSON"),
        ])
        .args(cargo::flags())
}

/// Moves this subcommand's shared flags before `--`, so that they work on either side of it.
pub(crate) fn with_shared_flags_first(arguments: Vec<OsString>) -> Vec<OsString> {
    if arguments.get(1).is_none_or(|subcommand| subcommand != "against") {
        return arguments;
    }
    let mut arguments = arguments.into_iter();
    let mut own: Vec<_> = arguments.by_ref().take_while(|argument| argument != "--").collect();
    let mut forwarded = vec!["--".into()];
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy().into_owned();
        match SHARED.into_iter().find(|(long, _)| text.split('=').next() == Some(long)) {
            Some((long, is_valued)) => {
                own.extend(
                    [argument].into_iter().chain(arguments.by_ref().take(usize::from(is_valued && text == long))),
                );
            }
            None => forwarded.push(argument),
        }
    }
    [own, forwarded].concat()
}

/// What each program is given, besides the other build.
pub(super) fn for_programs(matches: &ArgMatches) -> Vec<String> {
    let strings = |id| matches.get_many::<String>(id).into_iter().flatten();
    strings("filter").chain(strings("forwarded")).cloned().collect()
}
