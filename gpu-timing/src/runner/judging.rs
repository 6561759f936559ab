//! What a run does about comparing: everything is checked before it measures, and decided after.

use super::against::{Duel, Terms};
use super::console::Console;
use super::flags::Options;
use super::outputs::Outputs;
use super::plan::{self, Leg, Selection};
use super::saved::{self, Saving};
use super::verdict::Files;
use crate::error::{Result, bail};
use crate::registry::Listed;
use crate::render::escape;
use crate::render::results::comparison;
use crate::render::results::terminal::paragraph;
use crate::results::Run;
use crate::results::compare::{Comparison, Finding, compare};

pub(super) struct Judging<'a> {
    options: &'a Options,
    selections: &'a [Selection],
    baseline: Option<Vec<Run>>,
    saving: Option<Saving>,
    pub duel: Option<Duel>,
    files: Files,
}

impl<'a> Judging<'a> {
    /// `run` has the devices and the benchmarks.
    pub fn new(
        options: &'a Options,
        catalog: &[Vec<Listed>],
        selections: &'a [Selection],
        legs: &[Leg],
        run: &Run,
        outputs: &Outputs,
    ) -> Result<Self> {
        let flags = &options.comparing;
        let needs_times = flags.against.is_some() || flags.baseline.is_some() || flags.save_baseline.is_some();
        if needs_times && legs.iter().any(|leg| leg.listed.settings.profile) {
            bail!("--profile takes no times, so there is nothing to compare or keep: leave it out");
        }
        let states = legs.iter().map(|leg| plan::count(&leg.listed.dimensions)).sum();
        let terms = Terms { catalog, selections, states, workers: flags.workers, threshold: flags.threshold };
        Ok(Self {
            options,
            selections,
            baseline: flags.baseline.as_ref().map(|name| saved::load(name, catalog, selections)).transpose()?,
            saving: flags.save_baseline.as_ref().map(|name| Saving::new(name, selections)).transpose()?,
            duel: flags.against.as_ref().map(|program| Duel::new(program, run, &terms)).transpose()?,
            files: Files::new(flags.markdown.as_deref(), flags.json.as_deref(), &Vec::from_iter(outputs.sinks()))?,
        })
    }

    pub fn takes_stdout(&self) -> bool {
        self.files.take_stdout()
    }

    /// Part of a run must neither replace a baseline nor pass a gate.
    pub fn cut_short(self) -> Result<Option<Comparison>> {
        if self.duel.is_some() || self.baseline.is_some() || self.saving.is_some() {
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
        let mut compared = match (self.duel.take(), &self.baseline) {
            (Some(duel), _) => duel.finish(self.selections)?,
            (_, Some(old)) => compare(old, std::slice::from_ref(run), self.options.comparing.threshold)?,
            _ => return Ok(None),
        };
        // A state that the flags left out has not been removed.
        if self.baseline.is_some() && self.options.narrows_states() {
            compared.rows.retain(|row| row.finding != Finding::Removed);
        }
        Ok(Some(compared))
    }
}
