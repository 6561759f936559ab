//! What every way of comparing shares: the threshold's flag, the files and the exit status.

use std::path::Path;

use clap::{Arg, ArgMatches};

use super::FAILED;
use crate::error::{Result, error};
use crate::render::results::comparison;
use crate::render::sink::Sink;
use crate::results::compare::{Comparison, DEFAULT_THRESHOLD, parse_threshold};

pub(crate) fn threshold_flag() -> Arg {
    Arg::new("threshold")
        .long("threshold")
        .value_name("PERCENT")
        .allow_hyphen_values(true)
        .value_parser(parse_threshold)
        .help(format!("The smallest change that matters [default: {}%]", DEFAULT_THRESHOLD * 100.0))
}

pub(crate) fn threshold(matches: &ArgMatches) -> f64 {
    matches.get_one("threshold").copied().unwrap_or(DEFAULT_THRESHOLD)
}

pub(crate) fn exit_status(comparison: &Comparison) -> u8 {
    if comparison.is_regression() { FAILED } else { 0 }
}

/// Where a comparison is written, as Markdown and as JSON.
pub(crate) struct Files([Option<Sink>; 2]);

impl Files {
    /// Refuses a file that one of the program's `other` outputs has.
    pub fn new(markdown: Option<&Path>, json: Option<&Path>, other: &[&Sink]) -> Result<Self> {
        let markdown = markdown.map(|path| Sink::new(path, other.iter().copied())).transpose()?;
        let json = json.map(|path| Sink::new(path, other.iter().copied().chain(&markdown))).transpose()?;
        Ok(Self([markdown, json]))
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
