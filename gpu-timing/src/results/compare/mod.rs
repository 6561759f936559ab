//! Decides what changed between two sets of runs.
//!
//! [`compare`] gives a [`Comparison`], and `render` lays one out.

mod estimate;
mod matching;
mod noise;
mod profiles;
pub(crate) mod ranking;
mod setup;

use std::fmt;

pub(crate) use profiles::compare_profiles;

use self::estimate::Judge;
use self::noise::{Reading, Source};
use super::{Coordinate, Measurement, Run, Times, Value};
use crate::device::DeviceInfo;
use crate::error::{Error, ErrorKind, Result, bail, error};

/// The smallest change that matters, as a share of the old time, unless the user gives another.
pub(crate) const DEFAULT_THRESHOLD: f64 = 0.02;

/// What changed between two sets of runs. It prints as the tables of `gpu-timing compare`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The smallest change that matters, as a share of the old time.
    pub threshold: f64,
    /// In the new side's order, and then the states that only the old side has.
    pub rows: Vec<Row>,
    /// How the two sides differ in other ways than their times. Each is a sentence.
    pub warnings: Vec<String>,
}

/// One state of a [`Comparison`], or one region. It prints as `copy n=2^20 on NVIDIA H200 (cuda)`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Row {
    /// The benchmark's name.
    pub benchmark: String,
    /// The device's name for display. It names both devices if they differ.
    pub device: String,
    pub(crate) point: Vec<Coordinate>,
    /// What became of it.
    pub finding: Finding,
}

/// What became of a state between the two sides of a [`Comparison`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Finding {
    /// Each time that both sides have. There is at least one.
    Compared(Vec<Change>),
    /// Only the new side has it.
    Added,
    /// Only the old side has it.
    Removed,
    /// It fails, with this cause, and the old side had no such failure.
    NowFails(String),
    /// It fails on both sides.
    StillFails(String),
    /// The new side skipped it, for this reason.
    NowSkipped(String),
    /// The old side skipped it or failed.
    NowMeasured,
    /// Both sides have it, but no time in common, for this reason.
    Incomparable(String),
}

/// How one time changed.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Which time it is.
    pub kind: TimeKind,
    /// The old time, in seconds.
    pub old_s: f64,
    /// The new time, in seconds.
    pub new_s: f64,
    /// The low end of the interval of [`Change::share`]. All of a comparison's intervals hold together.
    pub low: f64,
    /// Its high end.
    pub high: f64,
    /// What that interval means, given the threshold.
    pub verdict: Verdict,
}

/// Which time a [`Change`] is of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimeKind {
    /// One call, after a flush of the cache.
    Cold,
    /// A call among others, back to back.
    Hot,
    /// A call in a CUDA graph.
    Graph,
    /// A call in a loop of seconds.
    Sustained,
    /// A call, by the host's clock.
    Host,
    /// A region's mean span.
    Span,
    /// A region's mean busy time.
    Busy,
}

/// Whether a time changed, in rising order of concern.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// Any change is within the threshold.
    Same,
    /// The noise is too large to tell.
    Unsure,
    /// It is faster by more than the threshold and the noise.
    Faster,
    /// It is slower by more than the threshold and the noise.
    Slower,
}

/// How the two sides' runs were taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Design {
    Independent,
    /// Each old run alternated with the new run at the same position, so both had the same drift.
    Paired,
}

/// Reads `2%` or `2` as 0.02.
pub(crate) fn parse_threshold(text: &str) -> Result<f64, String> {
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

/// Compares the states of `old` and `new`, as `gpu-timing compare` does. Each side's runs may be repeats, shards or both.
///
/// # Errors
/// If the sides have no time in common and no new failure.
pub fn compare(old: &[Run], new: &[Run]) -> Result<Comparison, Error> {
    compare_with(old, new, DEFAULT_THRESHOLD)
}

/// [`compare`](fn@compare), with the smallest change that matters as a share of the old time. The default is 0.02.
///
/// # Errors
/// As for [`compare`](fn@compare), and if `threshold` is not from 0 to 10.
pub fn compare_with(old: &[Run], new: &[Run], threshold: f64) -> Result<Comparison, Error> {
    let compared = if (0.0..=10.0).contains(&threshold) {
        compare_by(Design::Independent, old, new, threshold)
    } else {
        Err(error!("the threshold {threshold} is not a share from 0 to 10: write 0.05 for 5%"))
    };
    compared.map_err(|error| error.of_kind(ErrorKind::InvalidInput))
}

pub(crate) fn compare_by(design: Design, old: &[Run], new: &[Run], threshold: f64) -> Result<Comparison> {
    let matched = matching::pair_up(old, new);
    let tests = matched.states.iter().map(|state| state.common_times()).sum();
    let judge = Judge::new(threshold, design, tests);
    let devices: Vec<_> = matched.devices.iter().map(ToString::to_string).collect();
    let rows = matched.states.iter().filter_map(|state| {
        Some(Row {
            benchmark: state.benchmark.to_owned(),
            device: devices[state.device].clone(),
            point: state.point.to_vec(),
            finding: state.finding(&judge)?,
        })
    });
    Comparison { threshold, rows: rows.collect(), warnings: setup::differences(old, new, &matched) }.checked()
}

/// Compares measurements that are at hand, one from each process, as one of `tests` such comparisons.
pub(crate) struct Comparer<'a> {
    pub device: &'a DeviceInfo,
    pub threshold: f64,
    pub tests: usize,
}

impl Comparer<'_> {
    /// Each time that both sides have.
    pub fn changes(&self, design: Design, old: &[&Measurement], new: &[&Measurement]) -> Vec<Change> {
        changes(&Judge::new(self.threshold, design, self.tests), &self.sources(old, new))
    }

    /// The cold times alone, even if the host's clock took one side's and the device's the other's.
    fn cold(&self, design: Design, old: &[&Measurement], new: &[&Measurement]) -> Option<Change> {
        let sides = self.sources(old, new);
        let [mut old, mut new] = Reading::of_sides(&sides, TimeKind::Cold);
        let [old_on_host, new_on_host] = Reading::of_sides(&sides, TimeKind::Host);
        old.extend(old_on_host);
        new.extend(new_on_host);
        Judge::new(self.threshold, design, self.tests).change(TimeKind::Cold, &[old, new])
    }

    fn sources<'a>(&'a self, old: &[&'a Measurement], new: &[&'a Measurement]) -> [Vec<Source<'a>>; 2] {
        let source = |(run, &measurement)| Source { run, measurement, device: self.device, is_nvbench: false };
        [old, new].map(|side| side.iter().enumerate().map(source).collect())
    }
}

fn changes(judge: &Judge, sides: &[Vec<Source>; 2]) -> Vec<Change> {
    TimeKind::OF_STATES.into_iter().filter_map(|kind| judge.change(kind, &Reading::of_sides(sides, kind))).collect()
}

impl Comparison {
    /// Whether it should block a merge: a time is slower, or a state has begun to fail.
    #[must_use]
    pub fn is_regression(&self) -> bool {
        self.rows.iter().any(|row| row.finding.is_regression())
    }

    /// How many rows have this verdict.
    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.finding.verdict() == Some(verdict)).count()
    }

    /// Refuses a comparison that would pass only because it compared nothing.
    fn checked(self) -> Result<Self> {
        if self.is_regression() || self.rows.iter().any(|row| row.finding.verdict().is_some()) {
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

impl Row {
    /// Each axis's name and value.
    pub fn axes(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.point.iter().map(|at| (at.axis.as_str(), &at.value))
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
    /// Each time that was compared.
    #[must_use]
    pub fn changes(&self) -> &[Change] {
        if let Self::Compared(changes) = self { changes } else { &[] }
    }

    /// The verdict of most concern among its times.
    #[must_use]
    pub fn verdict(&self) -> Option<Verdict> {
        self.changes().iter().map(|change| change.verdict).max()
    }

    /// Whether a time is slower, or the state has begun to fail.
    #[must_use]
    pub fn is_regression(&self) -> bool {
        matches!(self, Self::NowFails(_)) || self.verdict() == Some(Verdict::Slower)
    }

    /// A word or two: `slower`, `added`, `now fails`.
    pub(crate) fn name(&self) -> &'static str {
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

    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::NowFails(why) | Self::StillFails(why) | Self::NowSkipped(why) | Self::Incomparable(why) => Some(why),
            _ => None,
        }
    }
}

impl Change {
    /// The change as a share of the old time. Above zero is slower.
    #[must_use]
    pub fn share(&self) -> f64 {
        self.new_s / self.old_s - 1.0
    }
}

impl TimeKind {
    /// The times that get a verdict. The plain loop's does not, because it changes with the host's load.
    const OF_STATES: [Self; 5] = [Self::Cold, Self::Host, Self::Hot, Self::Graph, Self::Sustained];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Hot => "hot",
            Self::Graph => "graph",
            Self::Sustained => "sustained",
            Self::Host => "host",
            Self::Span => "span",
            Self::Busy => "busy",
        }
    }

    /// A worker of the first release reports only the cold samples' clock, in `Measurement` and not in `Times`.
    fn clock_hz(self, measurement: &Measurement) -> Option<f64> {
        self.of(measurement)?.clock_hz.or(measurement.clock_hz.filter(|_| self == Self::Cold))
    }

    fn of(self, measurement: &Measurement) -> Option<&Times> {
        let times = match self {
            Self::Cold => Some(&measurement.cold).filter(|_| !measurement.on_host),
            Self::Host => Some(&measurement.cold).filter(|_| measurement.on_host),
            Self::Hot => measurement.hot.as_ref(),
            Self::Graph => measurement.graph.as_ref(),
            Self::Sustained => measurement.sustained.as_ref(),
            Self::Span | Self::Busy => None,
        };
        times.filter(|times| times.median_s > 0.0 && times.median_s.is_finite())
    }
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Same => "same",
            Self::Unsure => "unsure",
            Self::Faster => "faster",
            Self::Slower => "slower",
        }
    }
}

#[cfg(test)]
mod tests;
