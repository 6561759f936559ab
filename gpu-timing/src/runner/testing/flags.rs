//! Test mode's command line: libtest's flags, and a few of the runner's.

use std::ffi::OsString;

use base::{Result, error};
use clap::builder::Resettable;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches};
use libtest_mimic::{Arguments, FormatSetting};
use results::Settings;
use results::settings::FLAGS;

use crate::suite::devices::Choice;

const HANG_TIMEOUT: &str = "hang_timeout";

const ABOUT: &str = "\
Runs every test, and every benchmark once, as one case for each device. `--bench --help` lists the flags that measure.

GPU_TIMING_REQUIRE lists backends and capabilities, such as `opencl,fp64`, whose absence fails a case.";

pub(super) struct Options {
    /// Its filter is set only if there is just one, which is all that libtest-mimic takes.
    pub libtest: Arguments,
    filters: Vec<String>,
    pub devices: Option<Choice>,
    hang_timeout: Option<String>,
    pub isolate: bool,
    pub matrix: bool,
    /// Whether `--test` chose this mode.
    pub is_chosen: bool,
}

impl Options {
    /// Exits by itself for `--help` and flags that clap refuses.
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let switch = |long, help| Arg::new(long).long(long).action(ArgAction::SetTrue).help(help);
        let command = Arguments::command()
            .about(ABOUT)
            .long_about(None)
            .help_template("{about}\n\n{usage-heading} {usage}\n\n{all-args}")
            .args_override_self(true)
            .mut_arg("filter", |filter| {
                filter.action(ArgAction::Append).help("Run cases whose names hold any of these")
            })
            .mut_arg("nocapture", |flag| flag.alias("no-capture"))
            .mut_arg("test", |flag| {
                flag.conflicts_with(Resettable::Reset).help("Run tests, in a program that would measure")
            })
            .mut_arg("bench", |flag| flag.help("Measure the benchmarks"))
            .mut_arg("test_threads", |flag| flag.help("Has no effect: cases share the devices, so they take turns"))
            .args([
                Arg::new("devices").long("devices").short('d').value_name("LIST").help(
                    "Ids, `cuda`, `opencl`, `wgpu`, `host`, part of a name, or `all` [default: GPU_TIMING_DEVICES]",
                ),
                Arg::new(HANG_TIMEOUT)
                    .long("hang-timeout")
                    .value_name("SECONDS")
                    .allow_negative_numbers(true)
                    .help("Fail a case if one of its points takes this long [default: its attribute's, or 120]"),
                switch("no-isolate", "Run in this process, for a debugger. A crash then ends the run"),
                switch("matrix", "End with a Markdown table of tests by devices"),
            ]);
        let matches = command.try_get_matches_from(arguments).unwrap_or_else(|mut error| {
            if error.kind() == ErrorKind::UnknownArgument {
                let tip = "this is test mode: `--bench` measures the benchmarks, and has flags of its own";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        });
        let libtest = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let filters: Vec<String> = matches.get_many("filter").into_iter().flatten().cloned().collect();
        let options = Self {
            is_chosen: libtest.test,
            libtest: Arguments {
                test: false,
                bench: false,
                test_threads: Some(1),
                filter: libtest.filter.filter(|_| filters.len() == 1),
                ..libtest
            },
            filters,
            devices: matches.get_one::<String>("devices").map(|text| Choice::parse(text)).transpose()?,
            hang_timeout: matches.get_one(HANG_TIMEOUT).cloned(),
            isolate: !matches.get_flag("no-isolate"),
            matrix: matches.get_flag("matrix"),
        };
        Ok(options)
    }

    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        let flag = FLAGS.iter().find(|flag| flag.field == HANG_TIMEOUT).expect("it is a setting");
        let set = self.hang_timeout.as_ref().map_or(Ok(()), |text| (flag.set)(settings, text));
        set.map_err(|cause| error!("--hang-timeout: {cause}"))
    }

    /// Whether a case gets past the filters that libtest-mimic was not given.
    pub fn keeps(&self, name: &str) -> bool {
        let matches = |filter: &String| if self.libtest.exact { name == filter } else { name.contains(filter) };
        self.filters.len() < 2 || self.filters.iter().any(matches)
    }

    /// Whether stdout has a line for each case, to which more can be added.
    pub fn is_pretty(&self) -> bool {
        let Arguments { quiet, list, logfile, format, .. } = &self.libtest;
        !quiet && !list && logfile.is_none() && matches!(format, None | Some(FormatSetting::Pretty))
    }
}
