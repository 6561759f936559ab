//! A variant's place among the others, and how files hold that.

use crate::Value;

/// The smallest change that matters, as a share of the old time, unless the user gives another.
pub const DEFAULT_THRESHOLD: f64 = 0.02;

/// The names of the columns that hold a standing in files.
const RELATIVE_TO: &str = "Relative to";
const RATIO: [&str; 3] = ["Time ratio", "Time ratio low", "Time ratio high"];
const RANK: &str = "Rank";

/// A variant's place among the others at one point of the other axes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rank {
    /// Clearly faster than every other.
    Fastest,
    /// One of several that could not be told apart, or differ by less than the threshold.
    Tie,
    /// Clearly slower than another.
    Slower,
    /// Its time is known to be too short.
    Unranked,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Standing {
    pub rank: Rank,
    /// The baseline, as people read it.
    pub relative_to: String,
    /// The time divided by the baseline's, if the baseline was measured.
    pub ratio: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

#[doc(hidden)]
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
    /// Only the baseline's ratio is exact.
    pub fn is_baseline(&self) -> bool {
        self.ratio.is_some() && self.interval.is_none()
    }

    fn is_column(name: &str) -> bool {
        [RELATIVE_TO, RANK].contains(&name) || RATIO.contains(&name)
    }

    /// Takes a standing out of a file's columns, if they hold one.
    pub fn take_from(columns: &mut Vec<(String, Value)>) -> Option<Self> {
        let column = |name: &str| columns.iter().find(|(known, _)| known == name).map(|(_, value)| value);
        let relative_to = column(RELATIVE_TO)?.to_string();
        let rank = column(RANK)?.to_string();
        let rank = [Rank::Fastest, Rank::Tie, Rank::Slower, Rank::Unranked].into_iter().find(|it| it.name() == rank)?;
        let [ratio, low, high] = RATIO.map(|name| column(name)?.to_string().parse::<f64>().ok());
        columns.retain(|(name, _)| !Self::is_column(name));
        Some(Self { rank, relative_to, ratio, interval: low.zip(high).map(Into::into) })
    }

    pub fn put_in(&self, columns: &mut Vec<(&str, Value)>) {
        columns.retain(|(name, _)| !Self::is_column(name));
        let numbers = RATIO.into_iter().zip(self.ratio.into_iter().chain(self.interval.into_iter().flatten()));
        columns.push((RELATIVE_TO, self.relative_to.as_str().into()));
        columns.extend(numbers.map(|(name, number)| (name, Value::from(number))));
        columns.push((RANK, self.rank.name().into()));
    }
}
