//! Decides what changed between two sets of runs.
//!
//! [`compare`] gives a [`Comparison`], and `render::comparison` lays one out.

mod estimate;
mod matching;
mod noise;
mod setup;

use std::fmt;

use super::{Coordinate, Measurement, Run, Times};
use crate::error::{Result, bail};

/// The smallest change that matters, as a share of the old time, unless the user gives another.
pub(crate) const DEFAULT_THRESHOLD: f64 = 0.02;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Comparison {
    pub threshold: f64,
    /// In the new side's order, and then the states that only the old side has.
    pub rows: Vec<Row>,
    /// How the two sides differ in other ways than their times. Each is a sentence.
    pub warnings: Vec<String>,
}

/// One state, or one region.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Row {
    pub benchmark: String,
    /// As people read it. It names both devices if they differ.
    pub device: String,
    pub point: Vec<Coordinate>,
    pub finding: Finding,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Finding {
    /// Each time that both sides have. There is at least one.
    Compared(Vec<Change>),
    Added,
    Removed,
    /// It fails, with this cause, and the old side had no such failure.
    NowFails(String),
    StillFails(String),
    NowSkipped(String),
    /// The old side skipped it or failed.
    NowMeasured,
    /// Both sides have it, but no time in common, for this reason.
    Incomparable(String),
}

/// How one time changed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Change {
    pub kind: TimeKind,
    pub old_s: f64,
    pub new_s: f64,
    /// The ends of the interval of [`Change::share`]. All of a comparison's intervals hold together.
    pub low: f64,
    pub high: f64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum TimeKind {
    Cold,
    Hot,
    Graph,
    Host,
    /// A region's mean span.
    Span,
    /// A region's mean busy time.
    Busy,
}

/// In rising order of concern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Same,
    Unsure,
    Faster,
    Slower,
}

/// Compares the states of `old` and `new`. Each side's runs may be repeats, shards or both.
///
/// It is an error if the sides have no time in common and no new failure.
pub(crate) fn compare(old: &[Run], new: &[Run], threshold: f64) -> Result<Comparison> {
    let matched = matching::pair_up(old, new);
    let warnings = setup::differences(old, new, &matched);
    let tests = matched.states.iter().map(|state| state.common_times().len()).sum();
    let judge = estimate::Judge::new(threshold, tests);
    let rows = matched.states.iter().filter_map(|state| {
        Some(Row {
            benchmark: state.benchmark.to_owned(),
            device: matched.devices[state.device].to_string(),
            point: state.point.to_vec(),
            finding: state.finding(|kind, old, new| judge.independent(kind, old, new))?,
        })
    });
    Comparison { threshold, rows: rows.collect(), warnings }.checked()
}

impl Comparison {
    /// Whether it should block a merge: a time is slower, or a state has begun to fail.
    pub fn has_regression(&self) -> bool {
        self.rows.iter().any(|row| row.finding.is_regression())
    }

    /// How many rows have this verdict.
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.finding.verdict() == Some(verdict)).count()
    }

    /// Refuses a comparison that would pass only because it compared nothing.
    fn checked(self) -> Result<Self> {
        if self.has_regression() || self.rows.iter().any(|row| row.finding.verdict().is_some()) {
            return Ok(self);
        }
        let example = |side: &str, finding: Finding| {
            let row = self.rows.iter().find(|row| row.finding == finding)?;
            Some(format!("\nOnly the {side} side has, for example, {row}."))
        };
        let examples = [example("old", Finding::Removed), example("new", Finding::Added)];
        bail!(
            "there is nothing to compare: nothing was measured on both sides under the same name, axis values and \
             backend.{}",
            examples.into_iter().flatten().collect::<String>()
        )
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.benchmark)?;
        self.point.iter().try_for_each(|at| write!(f, " {at}"))?;
        write!(f, " on {}", self.device)
    }
}

impl Finding {
    pub fn changes(&self) -> &[Change] {
        if let Self::Compared(changes) = self { changes } else { &[] }
    }

    /// The verdict of most concern among its times.
    pub fn verdict(&self) -> Option<Verdict> {
        self.changes().iter().map(|change| change.verdict).max()
    }

    pub fn is_regression(&self) -> bool {
        matches!(self, Self::NowFails(_)) || self.verdict() == Some(Verdict::Slower)
    }

    /// A word or two: `slower`, `added`, `now fails`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Compared(_) => self.verdict().unwrap_or(Verdict::Unsure).name(),
            Self::Added => "added",
            Self::Removed => "removed",
            Self::NowFails(_) => "now fails",
            Self::StillFails(_) => "still fails",
            Self::NowSkipped(_) => "now skipped",
            Self::NowMeasured => "now measured",
            Self::Incomparable(_) => "not comparable",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::NowFails(why) | Self::StillFails(why) | Self::NowSkipped(why) | Self::Incomparable(why) => Some(why),
            _ => None,
        }
    }
}

impl Change {
    /// The change as a share of the old time. Above zero is slower.
    pub fn share(&self) -> f64 {
        self.new_s / self.old_s - 1.0
    }
}

impl TimeKind {
    const OF_STATES: [Self; 4] = [Self::Cold, Self::Host, Self::Hot, Self::Graph];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Hot => "hot",
            Self::Graph => "graph",
            Self::Host => "host",
            Self::Span => "span",
            Self::Busy => "busy",
        }
    }

    fn of(self, measurement: &Measurement) -> Option<&Times> {
        let times = match self {
            Self::Cold => Some(&measurement.cold).filter(|_| !measurement.on_host),
            Self::Host => Some(&measurement.cold).filter(|_| measurement.on_host),
            Self::Hot => measurement.hot.as_ref(),
            Self::Graph => measurement.graph.as_ref(),
            Self::Span | Self::Busy => None,
        };
        times.filter(|times| times.median_s > 0.0 && times.median_s.is_finite())
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Unsure => "unsure",
            Self::Faster => "faster",
            Self::Slower => "slower",
        }
    }
}
