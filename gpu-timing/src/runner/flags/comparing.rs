//! The flags that compare a run with a saved one, with another build, or variant with variant.

use std::path::PathBuf;

use base::{Result, bail};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command, value_parser};
use report::{ENOUGH_PROCESSES, Gate};

use crate::runner::verdict;
use crate::suite::repeats::MOST_REPEATS;

const DEFAULT_WORKERS: u8 = 4;
const WORKERS: std::ops::RangeInclusive<i64> = 2..=32;

pub(in crate::runner) struct Comparing {
    pub save_baseline: Option<String>,
    pub baseline: Option<String>,
    pub against: Option<PathBuf>,
    pub against_dir: Option<PathBuf>,
    pub against_json: Option<PathBuf>,
    /// How many processes measure each state, apart from `--against`.
    pub repeats: usize,
    /// Whether noisy states get more, as they do for a baseline unless a number was given.
    pub settles: bool,
    /// For each build.
    pub workers: usize,
    pub gate: Gate,
    pub markdown: Option<PathBuf>,
    pub json: Option<PathBuf>,
}

impl Comparing {
    /// Whether the run's times are to be compared or kept.
    pub fn needs_times(&self) -> bool {
        self.against.is_some() || self.baseline.is_some() || self.save_baseline.is_some()
    }
}

pub(super) fn add_flags(command: Command) -> Command {
    let flag = |long: &'static str, name: &'static str, help: &'static str| {
        Arg::new(long).long(long).value_name(name).help(help)
    };
    let path = |long, name, help| flag(long, name, help).value_parser(value_parser!(PathBuf));
    command
        .next_help_heading("Comparing")
        .args([
            flag(
                "repeats",
                "COUNT",
                "Measure each state in this many fresh processes [default: 1, or 3 with a baseline]",
            )
            .value_parser(value_parser!(u8).range(1..=MOST_REPEATS as i64)),
            flag("save-baseline", "NAME", "Keep the results under this name, in the target folder")
                .value_parser(baseline_name)
                .conflicts_with("shard"),
            flag("baseline", "NAME", "Compare with the results that were kept under this name")
                .value_parser(baseline_name),
            path("against", "PROGRAM", "Compare with an older build of this program, alternating between the two")
                .conflicts_with_all(["resume", "no-isolate"]),
            path("against-dir", "FOLDER", "Run that build in this folder, if it reads files of its own")
                .requires("against"),
            path("against-json", "PATH", "Write that build's results").requires("against"),
            flag("workers", "COUNT", "How many processes of each build `--against` uses [default: 4, or `--repeats`]")
                .value_parser(value_parser!(u8).range(WORKERS)),
            flag(
                "relative-to",
                "AXIS=VALUE",
                "Give times as ratios to this variant's, and name the fastest. It may follow a -b",
            )
            .action(ArgAction::Append)
            .conflicts_with("shard"),
        ])
        .args(verdict::gate_flags())
        .args([
            path("comparison-md", "PATH", "Write the comparison as Markdown").requires("old-side"),
            path("comparison-json", "PATH", "Write the comparison as JSON").requires("old-side"),
        ])
        .group(ArgGroup::new("old-side").args(["baseline", "against"]))
}

pub(super) fn parse(matches: &ArgMatches) -> Result<Comparing> {
    let count = |id| matches.get_one::<u8>(id).copied();
    let (repeats, is_paired, is_isolated) =
        (count("repeats"), matches.contains_id("against"), !matches.get_flag("no-isolate"));
    let workers = count("workers").or(repeats.filter(|_| is_paired)).unwrap_or(DEFAULT_WORKERS);
    if !WORKERS.contains(&workers.into()) || repeats.is_some_and(|repeats| is_paired && repeats != workers) {
        bail!("with --against, `--repeats` is another name for `--workers`: give one of them, from 2 to 32");
    }
    // Among many programs, one that the old revision lacks is run alone.
    if matches.contains_id("workers") && !is_paired && !matches.get_flag("one-of-many") {
        bail!("--workers is for `--against PROGRAM`: use `--repeats` for one build");
    }
    if repeats > Some(1) && !is_isolated {
        bail!("--repeats needs a fresh process for each repeat: leave out `--no-isolate`");
    }
    let has_baseline = matches.contains_id("baseline") || matches.contains_id("save-baseline");
    let usual = if has_baseline && is_isolated { ENOUGH_PROCESSES } else { 1 };
    if !matches.contains_id("old-side")
        && let Some(id) = ["gate-times", "fail-on"].into_iter().find(|id| matches.contains_id(id))
    {
        bail!("--{id} needs something to compare with: add `--baseline NAME` or `--against PROGRAM`");
    }
    Ok(Comparing {
        against_dir: matches.get_one("against-dir").cloned(),
        against_json: matches.get_one("against-json").cloned(),
        repeats: if is_paired { 1 } else { repeats.map_or(usual, usize::from) },
        settles: repeats.is_none() && matches.contains_id("save-baseline"),
        save_baseline: matches.get_one("save-baseline").cloned(),
        baseline: matches.get_one("baseline").cloned(),
        against: matches.get_one("against").cloned(),
        workers: workers.into(),
        gate: verdict::gate(matches),
        markdown: matches.get_one("comparison-md").cloned(),
        json: matches.get_one("comparison-json").cloned(),
    })
}

/// A name becomes a folder, and branches' names make good ones.
fn baseline_name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./+@".contains(c);
    if text.len() > 80 || !text.starts_with(char::is_alphanumeric) || !text.chars().all(is_plain) {
        return Err("a name has up to 80 letters, digits and `-_./+@`, and starts with a letter or a digit".into());
    }
    Ok(text.to_owned())
}
