//! What every way of comparing shares: the gate's flags, the files and the exit status.

use std::path::Path;

use base::{Result, Sink, error, make};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches};
use report::render::comparison;
use report::{Comparison, FailOn, Gate, TimeKind, parse_threshold};

use super::{FAILED, REFUSED};

pub const EXIT_STATUS: &str = "\
0 if there is no regression, 1 if a time is slower or a state has begun to fail, 2 on an error,
which includes missing evidence and having nothing to compare.";

pub fn gate_flags() -> [Arg; 4] {
    let flag = |long: &'static str| Arg::new(long).long(long);
    let list = |long, names: &[&'static str]| {
        let choices = PossibleValuesParser::new(names.iter().copied());
        flag(long).value_name("LIST").action(ArgAction::Append).value_delimiter(',').value_parser(choices)
    };
    [
        flag("threshold")
            .value_name("PERCENT")
            .allow_hyphen_values(true)
            .value_parser(parse_threshold)
            .help(format!("The smallest change that matters [default: {}%]", Gate::default().threshold * 100.0)),
        list("gate-times", &TimeKind::ALL.map(TimeKind::name)).help("Compare only these times"),
        list("fail-on", &FailOn::ALL.map(FailOn::name)).help("Count these states as regressions too"),
        flag("allow-missing")
            .action(ArgAction::SetTrue)
            .help("Give a verdict even if a run is unfinished, or a shard, a rank or a device is missing"),
    ]
}

pub fn gate(matches: &ArgMatches) -> Gate {
    let has = |id: &str, name: &str| matches.get_many::<String>(id).into_iter().flatten().any(|it| it == name);
    make!(Gate {
        threshold: matches.get_one("threshold").copied().unwrap_or(Gate::default().threshold),
        times: TimeKind::ALL.into_iter().filter(|kind| has("gate-times", kind.name())).collect(),
        fail_on: FailOn::ALL.into_iter().filter(|what| has("fail-on", what.name())).collect(),
        allow_missing: matches.get_flag("allow-missing"),
    })
}

pub fn exit_status(comparison: &Comparison) -> u8 {
    match (comparison.lacks_evidence(), comparison.is_regression()) {
        (true, _) => REFUSED,
        (false, true) => FAILED,
        (false, false) => 0,
    }
}

/// Where a comparison is written, as Markdown and as JSON.
pub struct Files([Option<Sink>; 2]);

impl Files {
    /// Refuses a file that one of the program's `other` outputs has.
    pub fn new(markdown: Option<&Path>, json: Option<&Path>, other: &[&Sink]) -> Result<Self> {
        let markdown = markdown.map(|path| Sink::new(path, other.iter().copied())).transpose()?;
        let json = json.map(|path| Sink::new(path, other.iter().copied().chain(&markdown))).transpose()?;
        Ok(Self([markdown, json]))
    }

    pub fn sinks(&self) -> impl Iterator<Item = &Sink> {
        self.0.iter().flatten()
    }

    pub fn take_stdout(&self) -> bool {
        self.0.contains(&Some(Sink::Stdout))
    }

    pub fn would_replace(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.0.contains(&Some(Sink::File(path))))
    }

    /// `print` writes to stdout, which a benchmark program has set aside.
    pub fn write(&self, compared: &Comparison, mut print: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        type Format = fn(&Comparison, &mut dyn std::io::Write) -> std::io::Result<()>;
        let formats: [Format; 2] = [|it, to| to.write_all(comparison::markdown(it).as_bytes()), comparison::json];
        for (sink, format) in self.0.iter().zip(formats) {
            match sink {
                Some(Sink::Stdout) => {
                    let mut bytes = Vec::new();
                    format(compared, &mut bytes).map_err(|cause| error!("{cause}"))?;
                    print(&bytes)?;
                }
                Some(sink) => sink.write(|to| format(compared, to))?,
                None => {}
            }
        }
        Ok(())
    }
}
