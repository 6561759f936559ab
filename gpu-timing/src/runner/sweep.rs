//! A benchmark run, from the command line to the last file.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::time::Instant;

use super::console::{self, Console};
use super::devices::Inventory;
use super::flags::{self, Options};
use super::judging::Judging;
use super::outputs::Outputs;
use super::plan::{self, Selection};
use super::stepping::{Sweep, Watch};
use super::worker::Supervisor;
use super::{FAILED, INTERRUPTED, interrupt, listing, meta, resume, summary, verdict};
use crate::device::BACKENDS;
use crate::error::{Result, bail};
use crate::registry::{Kind, catalog};
use crate::render::results::headlines;
use crate::results::{Benchmark, Run};
use crate::sorted;

pub(super) const EMPTY_REGISTRY: &str =
    "A crate that the program never names is not linked, and registers nothing: add `use the_crate as _;`";

/// Returns the exit status.
pub(super) fn run(arguments: Vec<OsString>, package_folder: Option<&str>) -> Result<u8> {
    let began = Instant::now();
    let argv = arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let options = flags::parse(arguments)?;
    let catalog = catalog(Kind::Benchmark)?;
    if catalog.is_empty() && options.list.is_none() {
        bail!(
            "this program has no `#[gpu_benchmark]` function; `--test` runs its tests, if it has any.\n{EMPTY_REGISTRY}"
        );
    }
    let selections = if catalog.is_empty() { Vec::new() } else { plan::select(&catalog, &options)? };
    if options.list.is_none() {
        let smallest = |selection: &Selection| selection.parts.iter().map(|part| plan::count(&part.dimensions)).min();
        plan::check_size(selections.iter().filter_map(smallest))?;
    }
    let mut outputs = Outputs::new(if options.list.is_none() { &options.outputs } else { &[] })?;
    if options.resume && options.list.is_none() && outputs.json_file().is_none() {
        bail!("--resume needs the file to resume from: add `--json PATH`");
    }

    let mut console = Console::new(options.colour)?;
    let is_profiled = selections.iter().flat_map(|selection| &selection.parts).any(|part| part.settings.profile);
    let mut supervisor = Supervisor::new(options.isolate && !is_profiled);
    let inventory = discover(&options, &selections, &mut supervisor)?;
    let is_kept = outputs.show_commit() || options.comparing.save_baseline.is_some();
    let meta = meta::gather(&options, &inventory.devices, package_folder.filter(|_| is_kept))?;
    let benchmarks = selections.iter().map(without_states);
    let mut run = Run { argv, meta: Some(meta), devices: inventory.devices.clone(), benchmarks: benchmarks.collect() };
    describe_axes(&mut run, &selections);
    if let Some(form) = options.list {
        return listing::print(form, run, &selections, &inventory, &mut console).map(|()| 0);
    }

    let legs = plan::legs(&selections, &inventory)?;
    let missing = summary::missing_devices(&selections, &inventory);
    if legs.is_empty() {
        bail!(
            "nothing can be measured: no selected benchmark is for a selected device; `--list` shows both.\n{missing}"
        );
    }
    let mut judging = Judging::new(&options, &catalog, &selections, &legs, &run, &outputs)?;
    if let Some(path) = outputs.json_file().filter(|_| options.resume) {
        resume::load(path, &mut run)?;
        describe_axes(&mut run, &selections);
    }
    interrupt::listen()?;

    let stdout_is_taken = outputs.take_stdout() || judging.takes_stdout();
    let (resumed, prints_tables) = (run.states().count(), !options.quiet && !stdout_is_taken);
    let watch = Watch::new(&mut outputs, &mut console);
    let mut sweep = Sweep {
        run: &mut run,
        watch,
        supervisor: &mut supervisor,
        duel: judging.duel.as_mut(),
        options: &options,
        prints_tables,
    };
    let swept = sweep.measure(&legs);
    console.end_progress();
    let is_complete = swept == Ok(ControlFlow::Continue(()));
    run.meta.iter_mut().for_each(|meta| meta.complete = is_complete);
    let written = outputs.finish(&run, &mut console);
    drop(supervisor);

    let left_out = summary::left_out(&plan::left_out(&catalog, &options));
    let ending = missing + &left_out + &summary::counts(&run, resumed, began.elapsed());
    if prints_tables {
        console.print(&(headlines::terminal(&run) + &ending))?;
    } else if !console.is_closed {
        console::note(&(summary::failures(&run) + if options.quiet { "" } else { &ending }));
    }
    // A baseline is saved even if an output could not be.
    let judged = if is_complete { judging.conclude(&run, &mut console, stdout_is_taken) } else { judging.cut_short() };
    swept.and(written)?;
    if interrupt::has_come() {
        let resumable = if outputs.json_file().is_some() { " `--resume` measures the rest." } else { "" };
        console::note(&format!("Interrupted. The states that finished are kept.{resumable}\n"));
        return Ok(INTERRUPTED);
    }
    match judged? {
        Some(compared) => outputs.add_comparison(&run, &compared).map(|()| verdict::exit_status(&compared)),
        None => Ok(if run.count("failed") > 0 { FAILED } else { 0 }),
    }
}

fn discover(options: &Options, selections: &[Selection], supervisor: &mut Supervisor) -> Result<Inventory> {
    let needed = |selection: &Selection| {
        selection.devices.backends_needed(selection.parts.iter().map(|part| part.entry.backend))
    };
    // A file that is resumed may have states on devices that this run does not use.
    let backends = if options.list.is_some() || options.resume { None } else { selections.iter().map(needed).max() };
    let hang_timeout_s = crate::Settings::default().hang_timeout;
    Inventory::discover(backends.unwrap_or(BACKENDS.len()), |backend| supervisor.discover(backend, hang_timeout_s))
}

fn without_states(selection: &Selection) -> Benchmark {
    let first = &selection.parts[0].settings;
    let others = selection.parts.iter().filter(|part| part.settings != *first);
    Benchmark {
        name: selection.name().to_owned(),
        settings: Some(first.clone()),
        backend_settings: sorted::map(others.map(|part| (part.entry.backend.to_owned(), part.settings.clone()))),
        ..Benchmark::default()
    }
}

fn describe_axes(run: &mut Run, selections: &[Selection]) {
    for (benchmark, selection) in run.benchmarks.iter_mut().zip(selections) {
        benchmark.axes = plan::axes(std::mem::take(&mut benchmark.axes), &selection.parts);
    }
}
