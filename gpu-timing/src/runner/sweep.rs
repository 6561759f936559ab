//! A benchmark run, from the command line to the last file.

use std::collections::HashSet;
use std::ffi::OsString;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::console::{self, Console};
use super::devices::{self, Inventory};
use super::flags::{self, Options};
use super::outputs::Outputs;
use super::plan::{self, Leg, Selection};
use super::worker::{Job, Supervisor};
use super::{FAILED, INTERRUPTED, listing, meta, resume, summary};
use crate::device::BACKENDS;
use crate::error::{Result, bail, error};
use crate::measure::{Finished, Mode};
use crate::registry::{Kind, catalog};
use crate::render::terminal;
use crate::results::{Benchmark, Coordinate, Report, Run, Shard, State, Status};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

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
    let meta = meta::gather(&options, &inventory.devices, package_folder.filter(|_| outputs.show_commit()))?;
    let benchmarks = selections.iter().map(|selection| Benchmark {
        name: selection.name().to_owned(),
        settings: Some(selection.parts[0].settings.clone()),
        ..Benchmark::default()
    });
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
    if let Some(path) = outputs.json_file().filter(|_| options.resume) {
        resume::load(path, &mut run)?;
        describe_axes(&mut run, &selections);
    }
    ctrlc::set_handler(|| IS_INTERRUPTED.store(true, Ordering::Relaxed))
        .map_err(|cause| error!("Ctrl-C cannot be handled: {cause}"))?;

    let (resumed, prints_tables) = (run.states().count(), !options.quiet && !outputs.take_stdout());
    let mut sweep = Sweep {
        run: &mut run,
        outputs: &mut outputs,
        console: &mut console,
        supervisor,
        prints_tables,
        save_failed: false,
    };
    let swept = sweep.measure(&legs, options.shard);
    let supervisor = sweep.supervisor;
    console.end_progress();
    run.meta.iter_mut().for_each(|meta| meta.complete = swept == Ok(ControlFlow::Continue(())));
    let written = outputs.finish(&run, &mut console);
    drop(supervisor);

    let left_out = summary::left_out(&plan::left_out(&catalog, &options));
    let ending = missing + &left_out + &summary::counts(&run, resumed, began.elapsed());
    if prints_tables {
        console.print(&ending)?;
    } else if !console.is_closed {
        console::note(&(summary::failures(&run) + if options.quiet { "" } else { &ending }));
    }
    swept.and(written)?;
    if IS_INTERRUPTED.load(Ordering::Relaxed) {
        let resumable = if outputs.json_file().is_some() { " `--resume` measures the rest." } else { "" };
        console::note(&format!("Interrupted. The states that finished are kept.{resumable}\n"));
        return Ok(INTERRUPTED);
    }
    Ok(if run.states().any(|state| matches!(state.report.status, Status::Failed(_))) { FAILED } else { 0 })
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

fn describe_axes(run: &mut Run, selections: &[Selection]) {
    for (benchmark, selection) in run.benchmarks.iter_mut().zip(selections) {
        benchmark.axes = plan::axes(std::mem::take(&mut benchmark.axes), &selection.parts);
    }
}

struct Sweep<'a> {
    /// Its first benchmarks are the selections', in order.
    run: &'a mut Run,
    outputs: &'a mut Outputs,
    console: &'a mut Console,
    supervisor: Supervisor,
    prints_tables: bool,
    save_failed: bool,
}

impl Sweep<'_> {
    /// `Break` if the run was cut short.
    fn measure(&mut self, legs: &[Leg], shard: Option<Shard>) -> Result<ControlFlow<()>> {
        let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
        let planned: usize = legs.iter().map(|leg| plan::count(&leg.listed.dimensions)).sum();
        self.console.start_progress((planned + (count - index)) / count);
        let mut ordinals = 0..;
        for leg in legs {
            let earlier =
                self.run.benchmarks[leg.selection].states.iter().filter(|state| state.device == leg.device.id);
            let done: HashSet<_> = earlier.map(|state| State::key(&state.point)).collect();
            let mut flow = ControlFlow::Continue(());
            for (point, ordinal) in plan::points(&leg.listed.dimensions).zip(&mut ordinals) {
                if ordinal % count == index - 1 && !done.contains(&State::key(&point)) {
                    self.console.show_progress(ordinal / count, || {
                        format!("{} {}", leg.listed.entry.name, State::label(&point))
                    });
                    flow = self.state(leg, point)?;
                }
                if flow.is_break() {
                    break;
                }
            }
            let benchmark = &self.run.benchmarks[leg.selection];
            if self.prints_tables && benchmark.states.iter().any(|state| state.device == leg.device.id) {
                self.console.print(&terminal::benchmark(benchmark, leg.device))?;
            }
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn state(&mut self, leg: &Leg, point: Vec<Coordinate>) -> Result<ControlFlow<()>> {
        let Self { run, outputs, console, supervisor, save_failed, .. } = self;
        let mut attend = || {
            console.tick();
            // The results are still in memory, and the disk may have room by the end.
            if let Err(error) = outputs.save_if_due(run)
                && !std::mem::replace(save_failed, true)
            {
                console::error(&error);
            }
            if IS_INTERRUPTED.load(Ordering::Relaxed) || console.is_closed {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        if attend().is_break() {
            return Ok(ControlFlow::Break(()));
        }
        let report: Report = match devices::lacking(leg.device, leg.listed.entry.requires) {
            Some((_, reason)) => Status::Skipped(reason).into(),
            None => {
                match supervisor.run(Job::new(leg.listed, leg.device, point.clone(), Mode::Measure), &mut attend)? {
                    Some(Finished::Report(report)) => *report,
                    Some(Finished::Passed(_)) => unreachable!("only a test passes"),
                    None => return Ok(ControlFlow::Break(())),
                }
            }
        };
        let state = State { device: leg.device.id, backend: leg.device.info.backend.clone(), point, report };
        run.benchmarks[leg.selection].states.push(state);
        Ok(ControlFlow::Continue(()))
    }
}
