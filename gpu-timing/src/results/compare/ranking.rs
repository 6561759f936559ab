//! Ranks the variants at one point of the other axes, and stores each rank in its state's columns.

use super::{Change, Design, Referee, Verdict};
use crate::results::{DoubtKind, Measurement, Report, Value};

/// The most variants at one point that are measured again. Any further ones can only tie.
const MOST_FINALISTS: usize = 8;

/// The names of the columns that hold a standing. Every output format writes columns, so none needs code for ranks.
const RELATIVE_TO: &str = "Relative to";
const RATIO: [&str; 3] = ["Time ratio", "Time ratio low", "Time ratio high"];
const RANK: &str = "Rank";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rank {
    Fastest,
    /// One of several that could not be told apart, or differ by less than the threshold.
    Tie,
    Slower,
    /// Its time is known to be too short.
    Unranked,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Standing {
    pub rank: Rank,
    /// The baseline, as people read it.
    pub relative_to: String,
    /// The time divided by the baseline's, if the baseline was measured.
    pub ratio: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

/// The measured variants at one point.
pub(crate) struct Field {
    pub variants: Vec<Variant>,
    /// A position in `variants`.
    pub baseline: Option<usize>,
}

pub(crate) struct Variant {
    pub first: Measurement,
    /// One for each round in which the closest variants were measured again. They replace `first`, which is biased
    /// because it selected those variants.
    pub again: Vec<Measurement>,
}

impl Variant {
    fn measurements(&self) -> Vec<&Measurement> {
        if self.again.is_empty() { vec![&self.first] } else { self.again.iter().collect() }
    }

    fn is_ranked(&self) -> bool {
        !self.again.iter().chain([&self.first]).any(|it| it.has_doubt(DoubtKind::Unaccounted))
    }

    fn log_time(&self) -> f64 {
        let all = self.measurements();
        all.iter().map(|it| it.cold.quoted_s().ln()).sum::<f64>() / all.len() as f64
    }

    fn relative_to(&self, other: &Self, referee: &Referee) -> Option<Change> {
        referee.cold(Design::Paired, &other.measurements(), &self.measurements())
    }
}

impl Field {
    /// The fastest variant and those that are not clearly slower, each with its change from the fastest.
    fn leaders(&self, referee: &Referee) -> Vec<(usize, Option<Change>)> {
        let mut order: Vec<_> = (0..self.variants.len()).filter(|&index| self.variants[index].is_ranked()).collect();
        order.sort_by(|&a, &b| self.variants[a].log_time().total_cmp(&self.variants[b].log_time()));
        let Some(&best) = order.first() else { return Vec::new() };
        let best = &self.variants[best];
        let behind = |variant: &Variant| {
            let change = variant.relative_to(best, referee);
            // A variant that was clearly slower at first stays out, however noisy the later rounds are.
            let at_first = || referee.cold(Design::Independent, &[&best.first], &[&variant.first]);
            let is_slower = |change: Option<Change>| change.is_some_and(|it| it.verdict == Verdict::Slower);
            (!(is_slower(change) || (variant.again.is_empty() && is_slower(at_first())))).then_some(change)
        };
        order.into_iter().filter_map(|index| Some((index, behind(&self.variants[index])?))).collect()
    }

    /// The variants to measure again, or none if there is a clear winner.
    pub fn finalists(&self, referee: &Referee) -> Vec<usize> {
        let leaders: Vec<_> = self.leaders(referee).into_iter().map(|(index, _)| index).take(MOST_FINALISTS).collect();
        if leaders.len() > 1 { leaders } else { Vec::new() }
    }

    /// Whether more rounds might still separate the fastest variants.
    pub fn is_open(&self, referee: &Referee) -> bool {
        let mut changes = self.leaders(referee).into_iter().skip(1).filter_map(|(_, change)| change);
        changes.any(|change| change.verdict == Verdict::Unsure || change.share() > referee.threshold)
    }

    pub fn standings(&self, referee: &Referee, relative_to: &str) -> Vec<Standing> {
        let leaders: Vec<_> = self.leaders(referee).into_iter().map(|(index, _)| index).collect();
        let standing = |(index, variant): (usize, &Variant)| {
            let baseline = self.baseline.filter(|&baseline| variant.is_ranked() && self.variants[baseline].is_ranked());
            let change = baseline.and_then(|baseline| variant.relative_to(&self.variants[baseline], referee));
            Standing {
                rank: match (leaders.contains(&index), leaders.len()) {
                    _ if !variant.is_ranked() => Rank::Unranked,
                    (false, _) => Rank::Slower,
                    (true, 1) => Rank::Fastest,
                    (true, _) => Rank::Tie,
                },
                relative_to: relative_to.to_owned(),
                ratio: change.map(|change| change.new_s / change.old_s),
                interval: change.filter(|_| self.baseline != Some(index)).map(|it| [1.0 + it.low, 1.0 + it.high]),
            }
        };
        self.variants.iter().enumerate().map(standing).collect()
    }
}

impl Rank {
    pub fn name(self) -> &'static str {
        match self {
            Self::Fastest => "fastest",
            Self::Tie => "tie",
            Self::Slower => "slower",
            Self::Unranked => "unranked",
        }
    }

    pub fn leads(self) -> bool {
        matches!(self, Self::Fastest | Self::Tie)
    }
}

impl Standing {
    /// Whether a column of a report that has a standing belongs to it.
    pub fn is_column(name: &str) -> bool {
        [RELATIVE_TO, RANK].contains(&name) || RATIO.contains(&name)
    }

    pub fn of(report: &Report) -> Option<Self> {
        let column = |name: &str| report.columns.iter().find(|(known, _)| known == name).map(|(_, value)| value);
        let relative_to = column(RELATIVE_TO)?.to_string();
        let rank = column(RANK)?.to_string();
        let rank = [Rank::Fastest, Rank::Tie, Rank::Slower, Rank::Unranked].into_iter().find(|it| it.name() == rank)?;
        let [ratio, low, high] = RATIO.map(|name| column(name)?.to_string().parse::<f64>().ok());
        Some(Self { rank, relative_to, ratio, interval: low.zip(high).map(Into::into) })
    }

    pub fn store(&self, report: &mut Report) {
        report.columns.retain(|(name, _)| !Self::is_column(name));
        let numbers = RATIO.into_iter().zip(self.ratio.into_iter().chain(self.interval.into_iter().flatten()));
        report.columns.push((RELATIVE_TO.into(), self.relative_to.as_str().into()));
        report.columns.extend(numbers.map(|(name, number)| (name.to_owned(), Value::from(number))));
        report.columns.push((RANK.into(), self.rank.name().into()));
    }
}
