//! Everything that one report shows.

use base::{ProfileReport, escape};

use super::terminal::{self, BOLD};
use super::{comparison, headlines, tree};
use crate::Run;
use crate::compare::Comparison;
use crate::merge::Ranks;

/// Each run and profile has its file's name. A lone one needs none.
#[derive(Default)]
pub struct Document<'a> {
    pub runs: Vec<(&'a str, &'a Run)>,
    pub profiles: Vec<(&'a str, &'a ProfileReport)>,
    pub ranks: Option<&'a Ranks>,
    pub comparison: Option<&'a Comparison>,
    /// How many of the runs, or else of the profiles, are the comparison's old side. They come first.
    pub old_files: usize,
    /// About the files as a whole. Each is a sentence.
    pub warnings: Vec<String>,
}

impl<'a> Document<'a> {
    /// With a warning if the run was cut short.
    pub fn of(run: &'a Run) -> Self {
        let warning = run.is_unfinished().then(|| "The run did not finish, so states are missing.".into());
        Self { runs: vec![("", run)], warnings: Vec::from_iter(warning), ..Self::default() }
    }

    /// The runs have their names.
    pub fn of_sides(old: Vec<(&'a str, &'a Run)>, new: Vec<(&'a str, &'a Run)>, comparison: &'a Comparison) -> Self {
        Self { old_files: old.len(), runs: [old, new].concat(), comparison: Some(comparison), ..Self::default() }
    }

    /// `title`, and the file's name if that is needed to tell it from others.
    pub(super) fn heading(&self, title: &str, file: &str) -> String {
        if self.has_many_files() { format!("{title}: {file}") } else { title.to_owned() }
    }

    pub(super) fn has_many_files(&self) -> bool {
        self.runs.len() + self.profiles.len() > 1
    }

    /// The text has colour codes. It leaves out the warnings, which belong on stderr.
    pub fn terminal(&self) -> String {
        let title = |title: &str| format!("{BOLD}{}{BOLD:#}\n", escape::terminal(title));
        let mut text = String::new();
        for (file, run) in &self.runs {
            if self.has_many_files() {
                text += &(title(file) + "\n");
            }
            for benchmark in &run.benchmarks {
                let devices = benchmark.device_ids().into_iter().filter_map(|id| run.device(id));
                text.extend(devices.map(|device| terminal::benchmark(benchmark, device)));
            }
            text += &headlines::terminal(run);
        }
        for (file, profile) in &self.profiles {
            text.extend(self.has_many_files().then(|| title(file)));
            text += &format!("{profile}\n");
        }
        text.extend(self.ranks.map(|ranks| title(tree::BY_RANK) + &tree::ranks(ranks).terminal()));
        text.extend(self.comparison.map(comparison::terminal));
        text
    }
}
