//! What a run does about comparing: everything is checked before it measures, and decided after.

use std::path::Path;

use super::console::Console;
use super::flags::Options;
use super::outputs::Outputs;
use super::saved::{self, Saving};
use super::serve;
use super::verdict::Files;
use crate::error::{Result, bail, error};
use crate::render::escape;
use crate::render::results::comparison;
use crate::render::results::terminal::paragraph;
use crate::results::Run;
use crate::results::compare::{Comparison, Finding, compare_with};
use crate::suite::Definition;
use crate::suite::against::{Coverage, PairedRun};
use crate::suite::plan::{self, Selection, Sweep};

pub(super) struct Judging<'a> {
    options: &'a Options,
    selections: &'a [Selection],
    baseline: Option<Vec<Run>>,
    saving: Option<Saving>,
    pub paired: Option<PairedRun>,
    files: Files,
}

impl<'a> Judging<'a> {
    /// `run` has the devices and the benchmarks.
    pub fn new(
        options: &'a Options,
        catalog: &[Vec<Definition>],
        selections: &'a [Selection],
        sweeps: &[Sweep],
        run: &Run,
        outputs: &Outputs,
    ) -> Result<Self> {
        let flags = &options.comparing;
        let needs_times = flags.against.is_some() || flags.baseline.is_some() || flags.save_baseline.is_some();
        if needs_times && sweeps.iter().any(|sweep| sweep.definition.settings.profile) {
            bail!("--profile takes no times, so there is nothing to compare or keep: leave it out");
        }
        let states = sweeps.iter().map(|sweep| plan::count(&sweep.definition.dimensions)).sum();
        let coverage = Coverage { catalog, selections, states, workers: flags.workers, threshold: flags.threshold };
        Ok(Self {
            options,
            selections,
            baseline: flags.baseline.as_ref().map(|name| saved::load(name, catalog, selections)).transpose()?,
            saving: flags.save_baseline.as_ref().map(|name| Saving::new(name, selections)).transpose()?,
            paired: flags.against.as_ref().map(|program| against(program, run, &coverage)).transpose()?,
            files: Files::new(flags.markdown.as_deref(), flags.json.as_deref(), &Vec::from_iter(outputs.sinks()))?,
        })
    }

    pub fn takes_stdout(&self) -> bool {
        self.files.take_stdout()
    }

    /// Part of a run must neither replace a baseline nor pass a gate.
    pub fn cut_short(self) -> Result<Option<Comparison>> {
        if self.paired.is_some() || self.baseline.is_some() || self.saving.is_some() {
            bail!("the run was cut short, so nothing was compared and no baseline was saved");
        }
        Ok(None)
    }

    /// Saves and compares a run that is complete. It returns the comparison, if it made one.
    pub fn conclude(mut self, run: &Run, console: &mut Console, stdout_is_taken: bool) -> Result<Option<Comparison>> {
        let Options { quiet, comparing, .. } = self.options;
        let say = |console: &mut Console, text: &str| {
            if !stdout_is_taken {
                return console.print(text);
            }
            super::console::note(text);
            Ok(())
        };
        if let Some((saving, name)) = self.saving.as_ref().zip(comparing.save_baseline.as_ref()) {
            let saved = format!("Saved the baseline `{name}` in {}.", saving.write(name, run)?.display());
            if !quiet {
                say(console, &(paragraph("", &escape::terminal(&saved)) + "\n"))?;
            }
        }
        let Some(compared) = self.compare(run)? else { return Ok(None) };
        let tables =
            if *quiet || stdout_is_taken { String::new() } else { "\n".to_owned() + &comparison::details(&compared) };
        say(console, &(tables + &comparison::conclusion(&compared)))?;
        self.files.write(&compared, |bytes| console.write(|stdout| stdout.write_all(bytes)))?;
        Ok(Some(compared))
    }

    fn compare(&mut self, run: &Run) -> Result<Option<Comparison>> {
        let mut compared = match (self.paired.take(), &self.baseline) {
            (Some(paired), _) => paired.finish(self.selections)?,
            (_, Some(old)) => compare_with(old, std::slice::from_ref(run), self.options.comparing.threshold)?,
            _ => return Ok(None),
        };
        // A state that the flags left out has not been removed.
        if self.baseline.is_some() && self.options.narrows_states() {
            compared.rows.retain(|row| row.finding != Finding::Removed);
        }
        Ok(Some(compared))
    }
}

fn against(program: &Path, run: &Run, coverage: &Coverage) -> Result<PairedRun> {
    let name = program.display();
    // A bare name would be looked up in PATH.
    let program = program.canonicalize().map_err(|cause| error!("--against: {name} cannot be found: {cause}"))?;
    PairedRun::new([serve::worker_of(program), serve::own_worker(true)], run, coverage)
        .map_err(|cause| error!("--against: {name} {cause}"))
}
