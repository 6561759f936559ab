//! The command line of a benchmark run.

mod command;
mod comparing;

use std::ffi::OsString;
use std::path::PathBuf;

use base::{Result, bail, error};
use clap::ArgMatches;
use report::Shard;
use results::Settings;
use results::settings::{FLAGS, not_negative};

use super::outputs::{Format, Request};
use crate::suite::devices::Choice;

pub(super) struct Options {
    /// The flags before the first `-b`.
    pub global: Scope,
    /// Each `-b`, with the flags after it.
    pub benchmarks: Vec<(String, Scope)>,
    pub filters: Vec<String>,
    pub exact: bool,
    pub tags: Vec<String>,
    /// Whether filters and tags may be meant for other programs.
    pub is_one_of_many: bool,
    pub shard: Option<Shard>,
    pub list: Option<List>,
    pub outputs: Vec<Request>,
    pub quiet: bool,
    pub colour: Option<bool>,
    pub resume: bool,
    pub isolate: bool,
    pub comparing: comparing::Comparing,
}

impl Options {
    pub fn chooses_benchmarks(&self) -> bool {
        !(self.benchmarks.is_empty() && self.filters.is_empty() && self.tags.is_empty())
    }

    pub fn chooses_axis_values(&self) -> bool {
        self.benchmarks.iter().map(|(_, scope)| scope).chain([&self.global]).any(|scope| !scope.axes.is_empty())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    Text,
    JsonBenchmarks,
    JsonDevices,
}

/// The flags that apply to all benchmarks, or to one.
#[derive(Default)]
pub(super) struct Scope {
    pub axes: Vec<String>,
    pub relative_to: Vec<String>,
    pub devices: Option<Choice>,
    /// Positions in `FLAGS`, with their text.
    settings: Vec<(usize, String)>,
    parameters: Vec<(String, f64)>,
}

impl Scope {
    pub fn apply(&self, settings: &mut Settings) -> Result<()> {
        let criterion = settings.stopping_criterion.clone();
        for (index, text) in &self.settings {
            let flag = &FLAGS[*index];
            (flag.set)(settings, text).map_err(|cause| error!("--{}: {cause}", flag.long()))?;
        }
        if settings.stopping_criterion != criterion {
            settings.parameters.clear();
        }
        settings.parameters.extend(self.parameters.iter().cloned());
        Ok(())
    }
}

/// Exits by itself for `--help`, `--version` and flags that clap refuses.
pub(super) fn parse(arguments: Vec<OsString>) -> Result<Options> {
    let parameters = command::parameters()?;
    let matches = command::command(&parameters).get_matches_from(arguments);
    refuse_device_settings(&matches)?;

    let starts: Vec<_> = positioned::<String>(&matches, "benchmark").collect();
    let mut scopes: Vec<_> = (0..=starts.len()).map(|_| Scope::default()).collect();
    let scope_at = |position: usize| starts.partition_point(|(start, _)| *start < position);
    for (position, text) in positioned::<String>(&matches, "axis") {
        scopes[scope_at(position)].axes.push(text);
    }
    for (position, text) in positioned::<String>(&matches, "relative-to") {
        scopes[scope_at(position)].relative_to.push(text);
    }
    for (position, text) in positioned::<String>(&matches, "devices") {
        scopes[scope_at(position)].devices = Some(Choice::parse(&text)?);
    }
    for (index, flag) in FLAGS.iter().enumerate() {
        for (position, text) in positioned::<String>(&matches, flag.field) {
            let settings = &mut scopes[scope_at(position)].settings;
            if flag.field == "stopping_criterion" && settings.iter().any(|(known, _)| *known == index) {
                bail!("--stopping-criterion is given twice for the same benchmarks: keep one");
            }
            settings.push((index, text));
        }
    }
    for (name, _) in &parameters {
        for (position, text) in positioned::<String>(&matches, name) {
            let value = not_negative(text.trim_end_matches('%')).map_err(|cause| error!("--{name}: {cause}"))?;
            scopes[scope_at(position)].parameters.push(((*name).to_owned(), value));
        }
    }

    let formats = [
        ("json", Format::Json),
        ("jsonbin", Format::JsonBin),
        ("csv", Format::Csv),
        ("markdown", Format::Markdown),
        ("html", Format::Html),
    ];
    let outputs = formats
        .into_iter()
        .flat_map(|(id, format)| positioned::<PathBuf>(&matches, id).map(move |(_, path)| Request { format, path }));
    let lists =
        [("list", List::Text), ("jsonlist-benches", List::JsonBenchmarks), ("jsonlist-devices", List::JsonDevices)];
    let strings = |id| matches.get_many::<String>(id).into_iter().flatten().cloned().collect();
    let mut scopes = scopes.into_iter();
    Ok(Options {
        global: scopes.next().unwrap_or_default(),
        benchmarks: starts.into_iter().map(|(_, name)| name).zip(scopes).collect(),
        filters: strings("filter"),
        exact: matches.get_flag("exact"),
        tags: strings("tag"),
        is_one_of_many: matches.get_flag("one-of-many"),
        shard: matches.get_one::<String>("shard").map(|text| shard(text)).transpose()?,
        list: lists.into_iter().find(|(id, _)| matches.get_flag(id)).map(|(_, list)| list),
        outputs: outputs.collect(),
        quiet: matches.get_flag("quiet"),
        colour: colour(&matches),
        resume: matches.get_flag("resume"),
        isolate: !matches.get_flag("no-isolate"),
        comparing: comparing::parse(&matches)?,
    })
}

/// A flag's values, each with its position on the command line.
fn positioned<T: Clone + Send + Sync + 'static>(
    matches: &ArgMatches,
    id: &str,
) -> impl Iterator<Item = (usize, T)> + use<T> {
    let positions = matches.indices_of(id).into_iter().flatten();
    positions.zip(matches.get_many::<T>(id).into_iter().flatten().cloned()).collect::<Vec<_>>().into_iter()
}

fn colour(matches: &ArgMatches) -> Option<bool> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
    match matches.get_one::<String>("color").map(String::as_str) {
        Some("always") => Some(true),
        Some("never") => Some(false),
        _ => (is_set("NVBENCH_COLOR") && !is_set("NO_COLOR")).then_some(true),
    }
}

fn shard(text: &str) -> Result<Shard> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| Some((index.trim().parse().ok()?, count.trim().parse().ok()?)));
    match numbers {
        Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        _ => bail!("--shard: `{text}` is not K/N with K from 1 to N, such as `2/8`"),
    }
}

/// nvbench changes these for the user. We never change a device's settings.
fn refuse_device_settings(matches: &ArgMatches) -> Result<()> {
    let ids = matches.get_many::<String>("devices").into_iter().flatten().next_back();
    let ids = ids
        .map(|ids| ids.replace(['[', ']', ' '], ""))
        .filter(|ids| ids.split(',').all(|id| id.parse::<u32>().is_ok()));
    let on = ids.map(|ids| format!(" -i {ids}")).unwrap_or_default();
    let arguments = match (matches.get_one::<String>("pm"), matches.get_one::<String>("lgc").map(String::as_str)) {
        (Some(mode), _) => format!("-pm {mode}"),
        (_, Some("reset" | "unlock" | "none")) => "--reset-gpu-clocks".into(),
        (_, Some("base" | "tdp")) => "--lock-gpu-clocks=tdp,tdp".into(),
        (_, Some("max" | "maximum")) => {
            format!(
                "--lock-gpu-clocks=$(nvidia-smi{on} --query-gpu=clocks.max.sm --format=csv,noheader,nounits | head -1)"
            )
        }
        (_, Some(rate)) => format!("--lock-gpu-clocks={rate}"),
        (None, None) => return Ok(()),
    };
    bail!("gpu-timing never changes a device's settings. This does it:\nsudo nvidia-smi{on} {arguments}")
}
