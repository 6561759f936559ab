//! `gpu-timing merge`.

use std::io::{self, Write};

use base::{Result, Sink, bail};
use clap::{ArgMatches, Command};
use gpu_timing::__private::console;
use report::file;
use report::merge::{self, Merged, Remarks};
use report::render::Document;

use crate::files::{self, FORMATS, Format, Inputs, Outputs};

const JSON: Format = Format {
    flag: "json",
    help: "Write the joined run, or the figures by rank [default for shards: stdout]",
    write: json,
};

fn json(document: &Document, to: &mut dyn Write) -> io::Result<()> {
    if let Some((_, run)) = document.runs.first() {
        return file::write(run, None, to);
    }
    serde_json::to_writer_pretty(&mut *to, &document.ranks)?;
    writeln!(to)
}

pub(super) fn command() -> Command {
    Command::new("merge")
        .about("Join the files of `--shard` jobs, or summarise the region profiles of many ranks")
        .after_help(
            "Exit status: 0 if all is there once; 1 if a shard or a rank is missing, unfinished or repeated, and the \
             rest is written; 2 for an error.",
        )
        .arg(files::input_argument("Result files, or region profiles"))
        .arg(JSON.argument().short('o').visible_alias("output"))
        .args(FORMATS.iter().map(Format::argument))
}

pub(super) fn run(matches: &ArgMatches) -> Result<u8> {
    let outputs = Outputs::new(matches, [&JSON].into_iter().chain(&FORMATS))?;
    let Inputs { runs, profiles } = Inputs::load(files::input_paths(matches), true)?;
    let show = |document: Document, remarks: Remarks| {
        let document = Document { warnings: remarks.all().cloned().collect(), ..document };
        match (outputs.is_empty(), document.ranks) {
            (true, Some(_)) => super::print(&document.terminal())?,
            (true, None) => Sink::Stdout.write(|to| json(&document, to))?,
            (false, _) => outputs.write(&document)?,
        }
        document.warnings.iter().for_each(|warning| console::warn(warning));
        Ok(u8::from(!remarks.faults.is_empty()))
    };
    match (runs.first(), profiles.first()) {
        (Some((run, _)), Some((profile, _))) => {
            bail!("{run} holds benchmarks, but {profile} is a region profile: merge one kind at a time")
        }
        (Some(_), None) => {
            let Merged { whole, remarks } = merge::shards(runs)?;
            show(Document::of(&whole), remarks)
        }
        (None, _) => {
            let Merged { whole, remarks } = merge::ranks(&profiles)?;
            show(Document { ranks: Some(&whole), ..Document::default() }, remarks)
        }
    }
}
