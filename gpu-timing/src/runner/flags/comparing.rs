//! The flags that compare a run with a saved one, with another build, or variant with variant.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};

use crate::runner::verdict;

const DEFAULT_WORKERS: &str = "4";
const WORKERS: std::ops::RangeInclusive<i64> = 2..=32;

pub(in crate::runner) struct Comparing {
    pub save_baseline: Option<String>,
    pub baseline: Option<String>,
    pub against: Option<PathBuf>,
    /// For each build.
    pub workers: usize,
    pub threshold: f64,
    pub markdown: Option<PathBuf>,
    pub json: Option<PathBuf>,
}

pub(super) fn add_flags(command: Command) -> Command {
    let flag = |long: &'static str, name: &'static str, help: &'static str| {
        Arg::new(long).long(long).value_name(name).help(help)
    };
    let path = |long, name, help| flag(long, name, help).value_parser(value_parser!(PathBuf));
    command
        .next_help_heading("Comparing")
        .args([
            flag("save-baseline", "NAME", "Keep the results under this name, in the target folder")
                .value_parser(baseline_name)
                .conflicts_with("shard"),
            flag("baseline", "NAME", "Compare with the results that were kept under this name")
                .value_parser(baseline_name),
            path("against", "PROGRAM", "Compare with an older build of this program, alternating between the two")
                .conflicts_with_all(["resume", "no-isolate"]),
            flag("workers", "COUNT", "How many processes of each build `--against` uses")
                .value_parser(value_parser!(u8).range(WORKERS))
                .default_value(DEFAULT_WORKERS)
                .requires("against"),
            flag(
                "relative-to",
                "AXIS=VALUE",
                "Give times as ratios to this variant's, and name the fastest. It may follow a -b",
            )
            .action(ArgAction::Append)
            .conflicts_with("shard"),
            verdict::threshold_flag(),
            path("comparison-md", "PATH", "Write the comparison as Markdown").requires("old-side"),
            path("comparison-json", "PATH", "Write the comparison as JSON").requires("old-side"),
        ])
        .group(ArgGroup::new("old-side").args(["baseline", "against"]))
}

pub(super) fn parse(matches: &ArgMatches) -> Comparing {
    Comparing {
        save_baseline: matches.get_one("save-baseline").cloned(),
        baseline: matches.get_one("baseline").cloned(),
        against: matches.get_one("against").cloned(),
        workers: matches.get_one::<u8>("workers").copied().expect("it has a default").into(),
        threshold: verdict::threshold(matches),
        markdown: matches.get_one("comparison-md").cloned(),
        json: matches.get_one("comparison-json").cloned(),
    }
}

/// A name becomes a folder, and branches' names make good ones.
fn baseline_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./+@".contains(c);
    if text.len() > 80 || !text.starts_with(char::is_alphanumeric) || !text.chars().all(is_plain) {
        return Err("a name has up to 80 letters, digits and `-_./+@`, and starts with a letter or a digit".into());
    }
    Ok(text.to_owned())
}
