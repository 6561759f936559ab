//! The page's text and tables.

use std::collections::HashMap;

use super::grid::Grid;
use crate::device::DeviceKind;
use crate::region::record::{ProfileReport, RegionRow};
use crate::render::results::{Document, activities, breakdown, comparison, headlines, list, states, tree};
use crate::render::{escape, units};
use crate::results::{Benchmark, Device, Run, State, Status};
use crate::sorted;

/// One benchmark's states on one device in one file.
pub(super) struct Part<'a> {
    /// Its position among the document's runs.
    pub file: usize,
    pub device: &'a Device,
    pub benchmark: &'a Benchmark,
}

impl<'a> Part<'a> {
    pub fn states(&self) -> impl Iterator<Item = &'a State> + use<'a> {
        let id = self.device.id;
        self.benchmark.states.iter().filter(move |state| state.device == id)
    }
}

/// The parts of each benchmark, from all files. No group is empty.
pub(super) fn groups<'a>(document: &Document<'a>) -> Vec<Vec<Part<'a>>> {
    let (mut groups, mut positions) = (Vec::<Vec<Part>>::new(), HashMap::new());
    for (file, (_, run)) in document.runs.iter().enumerate() {
        let mut occurrences = HashMap::new();
        for benchmark in run.benchmarks.iter().filter(|benchmark| !benchmark.states.is_empty()) {
            // `-b` can select a benchmark twice, with other settings.
            let occurrence = *occurrences.entry(&benchmark.name).and_modify(|count| *count += 1).or_insert(0);
            let axes = sorted::distinct(benchmark.axes.iter().map(|axis| &axis.name));
            let position = *positions.entry((&benchmark.name, axes, occurrence)).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Vec::new);
            let devices = benchmark.device_ids().into_iter().filter_map(|id| run.device(id));
            groups[position].extend(devices.map(|device| Part { file, device, benchmark }));
        }
    }
    groups.retain(|parts| !parts.is_empty());
    groups
}

pub(super) struct Page {
    pub title: String,
    pub files: Vec<File>,
    pub comparison: Option<Compared>,
    pub summaries: Vec<Sheet>,
    pub warnings: Vec<Warning>,
    pub benchmarks: Vec<Section>,
    pub trees: Vec<Sheet>,
}

pub(super) struct File {
    pub name: String,
    pub summary: String,
    pub facts: Vec<(String, String)>,
}

pub(super) struct Compared {
    pub summary: String,
    pub is_regression: bool,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub grid: Grid,
}

pub(super) struct Warning {
    pub text: String,
    pub is_failure: bool,
    /// The positions of the benchmarks that have it, each with a count of states.
    pub places: Vec<(usize, usize)>,
}

pub(super) struct Section {
    pub name: String,
    pub sheets: Vec<Sheet>,
}

pub(super) struct Sheet {
    pub title: String,
    pub grid: Grid,
    pub notes: Vec<String>,
    /// What the states' times are made of.
    pub breakdowns: Vec<Sheet>,
}

impl Sheet {
    fn new(title: &str, grid: Grid, notes: Vec<String>) -> Self {
        Self { title: title.to_owned(), grid, notes, breakdowns: Vec::new() }
    }
}

pub(super) fn page(document: &Document, groups: &[Vec<Part>]) -> Page {
    let infos = || groups.iter().flatten().map(|part| &part.device.info);
    let has_gpu = infos().any(|info| info.kind == DeviceKind::Gpu);
    let devices =
        sorted::distinct(infos().filter(|info| info.kind == DeviceKind::Gpu || !has_gpu).map(|info| &*info.name));
    let title = match devices {
        devices if devices.is_empty() && document.runs.is_empty() => "Profile".into(),
        devices if devices.is_empty() || devices.len() > 2 => "Benchmarks".into(),
        devices => format!("Benchmarks on {}", devices.join(" and ")),
    };
    let profiles = document.profiles.iter().map(|(file, profile)| {
        Sheet::new(&document.heading("Regions", file), region_tree(&profile.regions), tree::notes(profile))
    });
    let ranks = document.ranks.map(|ranks| {
        let sizes = ranks.regions_by_rank.iter().map(|row| (&*row.path, row.balance.map_or(0.0, |it| it.mean_ns)));
        Sheet::new(tree::BY_RANK, Grid::tree(tree::ranks(ranks), sizes), Vec::new())
    });
    let summaries = document.runs.iter().filter_map(|(file, run)| {
        Some(Sheet::new(&document.heading("Summary", file), headlines::wide(run)?.into(), Vec::new()))
    });
    let runs = document.runs.iter().map(|(name, run)| run_file(name, run));
    Page {
        title,
        files: runs.chain(document.profiles.iter().map(|(name, profile)| profile_file(name, profile))).collect(),
        comparison: document.comparison.map(|compared| Compared {
            summary: comparison::summary(compared),
            is_regression: compared.is_regression(),
            warnings: compared.warnings.clone(),
            notes: comparison::notes(compared),
            grid: Grid::comparison(compared),
        }),
        summaries: summaries.collect(),
        warnings: warnings(document, groups),
        benchmarks: groups.iter().map(|parts| section(document, parts)).collect(),
        trees: profiles.chain(ranks).collect(),
    }
}

fn region_tree(rows: &[RegionRow]) -> Grid {
    Grid::tree(tree::profile(rows), rows.iter().map(|row| (&*row.path, row.span_total_ns.unwrap_or(0) as f64)))
}

fn known<const N: usize>(facts: [(&str, Option<String>); N]) -> Vec<(String, String)> {
    let facts = facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    facts.filter(|(_, value)| !value.is_empty()).collect()
}

fn run_file(name: &str, run: &Run) -> File {
    let mut summary = vec![format!("{} measured", units::count(run.count("measured"), "state"))];
    let others = ["skipped", "failed"].into_iter().filter(|status| run.count(status) > 0);
    summary.extend(others.map(|status| format!("{} {status}", run.count(status))));
    let meta = run.meta.as_ref();
    summary.extend(meta.map(|meta| meta.time.replace('T', " ").replace('Z', " UTC")));
    let mut facts = known([
        ("Host", meta.map(|meta| meta.host.clone())),
        ("Commit", meta.and_then(|meta| meta.git_commit.clone())),
        ("Shard", meta.and_then(|meta| meta.shard).map(|shard| format!("{}/{}", shard.index, shard.count))),
        ("Command", Some(run.argv.join(" "))),
        ("Measured by", Some(meta.map_or("nvbench".into(), |meta| format!("gpu-timing {}", meta.version)))),
    ]);
    facts.extend(run.used_devices().map(|device| (device.to_string(), list::facts(&device.info))));
    File { name: name.to_owned(), summary: summary.join(" · "), facts }
}

fn profile_file(name: &str, profile: &ProfileReport) -> File {
    let mut facts = known([
        ("Host", Some(profile.host.clone())),
        ("Rank", profile.rank.map(|rank| rank.to_string())),
        ("Wall time", (profile.wall_ns > 0).then(|| units::time(profile.wall_ns as f64 / 1e9))),
        ("Budget", profile.budget.map(units::percent)),
    ]);
    let devices = sorted::distinct(profile.regions.iter().map(|row| (row.device.clone(), row.device_name.clone())));
    facts.extend(devices.into_iter().filter(|(_, name)| !name.is_empty()));
    File { name: name.to_owned(), summary: units::count(profile.regions.len(), "region"), facts }
}

/// Each distinct failure and doubt once, failures first.
fn warnings(document: &Document, groups: &[Vec<Part>]) -> Vec<Warning> {
    let general = |text: &String| Warning { text: text.clone(), is_failure: false, places: Vec::new() };
    let (mut warnings, mut positions) = (Vec::from_iter(document.warnings.iter().map(general)), HashMap::new());
    for (index, parts) in groups.iter().enumerate() {
        for state in parts.iter().flat_map(Part::states) {
            let texts = match &state.report.status {
                Status::Measured(measurement) => measurement.doubts.iter().map(ToString::to_string).collect(),
                // A compiler's log would bury the other warnings. All of it is under the state's table.
                Status::Failed(cause) => match cause.trim_end().split_once('\n') {
                    Some((first_line, _)) => vec![format!("Failed: {first_line} …")],
                    None => vec![format!("Failed: {cause}")],
                },
                Status::Skipped(_) => Vec::new(),
            };
            for text in texts {
                let position = *positions.entry(text).or_insert_with_key(|text| {
                    warnings.push(Warning { is_failure: state.report.measurement().is_none(), ..general(text) });
                    warnings.len() - 1
                });
                match &mut warnings[position].places[..] {
                    [.., (last, count)] if *last == index => *count += 1,
                    _ => warnings[position].places.push((index, 1)),
                }
            }
        }
    }
    tiny_sort::stable::sort_by_key(&mut warnings, |warning| !warning.is_failure);
    warnings
}

fn section(document: &Document, parts: &[Part]) -> Section {
    let mut positions = 0..;
    let sheets = parts.iter().map(|part| {
        let sheet = states::sheet(part.benchmark, part.device.id);
        let mut grid = Grid::from(sheet.table);
        for ((row, state), position) in grid.rows.iter_mut().zip(part.states()).zip(&mut positions) {
            row.state = Some(position);
            row.tone = match state.report.status {
                Status::Measured(_) if state.report.standing.as_ref().is_some_and(|it| it.rank.leads()) => "good",
                Status::Measured(_) => "",
                Status::Skipped(_) => "faint",
                Status::Failed(_) => "bad",
            };
        }
        let title = document.heading(&part.device.to_string(), document.runs[part.file].0);
        let (benchmark, device) = (part.benchmark, part.device.id);
        let launches = activities::table(benchmark, device)
            .map(|table| Sheet::new("Kernels, copies and memsets", table.into(), Vec::new()));
        let regions =
            breakdown::sheet(benchmark, device).map(|(table, notes)| Sheet::new("Regions", table.into(), notes));
        let breakdowns = launches.into_iter().chain(regions).collect();
        Sheet { title, grid, breakdowns, notes: sheet.notes.into_iter().map(|note| note.text).collect() }
    });
    Section { sheets: sheets.collect(), name: escape::terminal(&parts[0].benchmark.name) }
}
