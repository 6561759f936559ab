//! What makes a comparison fail.

use base::{Error, ErrorKind, Result, bail};
use results::DEFAULT_THRESHOLD;

use super::{Comparison, Finding, Row, TimeKind, Verdict};
use crate::Run;

/// The rules of a comparison. The default is that of `gpu-timing compare` with no flags.
///
/// ```no_run
/// use gpu_timing::{FailOn, Gate, Run, TimeKind};
///
/// let mut gate = Gate::default();
/// (gate.times, gate.fail_on) = (vec![TimeKind::Cold], vec![FailOn::Removed]);
/// let slower = gate.compare(&[Run::load("old.json")?], &[Run::load("new.json")?])?.is_regression();
/// # Ok::<(), gpu_timing::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gate {
    /// The smallest change that matters, as a share of the old time: from 0 to 10, and 0.02 by default.
    pub threshold: f64,
    /// The times to compare. If it is empty, all are.
    pub times: Vec<TimeKind>,
    /// What counts as a regression, besides a slower time and a new failure.
    pub fail_on: Vec<FailOn>,
    /// Whether to judge what there is when a run is unfinished, or a shard, a rank or a device is missing.
    pub allow_missing: bool,
}

/// What a [`Gate`] may count as a regression too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailOn {
    /// A state that only the old side has, unless the new run was told to leave it out.
    Removed,
    /// A state that the new side skipped and the old did not.
    Skipped,
    /// A time whose noise could hide a change that matters.
    Unsure,
}

#[doc(hidden)]
impl FailOn {
    pub const ALL: [Self; 3] = [Self::Removed, Self::Skipped, Self::Unsure];

    pub fn name(self) -> &'static str {
        match self {
            Self::Removed => "removed",
            Self::Skipped => "skipped",
            Self::Unsure => "unsure",
        }
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self { threshold: DEFAULT_THRESHOLD, times: Vec::new(), fail_on: Vec::new(), allow_missing: false }
    }
}

impl Gate {
    /// Compares the states of `old` and `new`. Each side's runs may be repeats, shards or both.
    ///
    /// # Errors
    /// If the sides have no time in common and no new failure, if evidence is missing and that is not allowed, or if
    /// the threshold is out of range.
    pub fn compare(&self, old: &[Run], new: &[Run]) -> Result<Comparison, Error> {
        if !(0.0..=10.0).contains(&self.threshold) {
            bail!(InvalidInput, "the threshold {} is not a share from 0 to 10: write 0.05 for 5%", self.threshold);
        }
        let compared = super::compare_runs(old, new, self).map_err(|error| error.of_kind(ErrorKind::InvalidInput))?;
        if compared.lacks_evidence() {
            bail!(
                InvalidInput,
                "evidence is missing, and `Gate::allow_missing` is not set. {}",
                compared.missing.join(" ")
            );
        }
        Ok(compared)
    }

    pub(super) fn judges(&self, kind: TimeKind) -> bool {
        self.times.is_empty() || self.times.contains(&kind)
    }

    pub(crate) fn fails(&self, row: &Row) -> bool {
        let also = |what: FailOn| self.fail_on.contains(&what);
        match &row.finding {
            Finding::Removed => also(FailOn::Removed),
            Finding::NowSkipped(_) => also(FailOn::Skipped),
            finding => {
                let is_unsure = finding.changes().iter().any(|change| change.verdict == Verdict::Unsure);
                finding.is_regression() || (is_unsure && also(FailOn::Unsure))
            }
        }
    }
}

/// Reads `2%` or `2` as 0.02.
pub fn parse_threshold(text: &str) -> Result<f64, String> {
    let (number, has_sign) = text.trim().strip_suffix('%').map_or((text.trim(), false), |number| (number.trim(), true));
    match number.parse::<f64>() {
        // `0.05` could as well be meant as 5 %.
        Ok(value) if !has_sign && value > 0.0 && value < 1.0 => {
            Err(format!("write `{number}%` or `{}%`, whichever you mean", (value * 1e8).round() / 1e6))
        }
        Ok(value) if (0.0..=1000.0).contains(&value) => Ok(value / 100.0),
        _ => Err("give a percentage from 0 to 1000, such as `2%` or `0.5%`".into()),
    }
}
