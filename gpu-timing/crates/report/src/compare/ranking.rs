//! Which variant is fastest at one point of the other axes.

use results::{DoubtKind, Measurement, Rank, Standing};

use super::{Change, Comparer, Design, Verdict};

/// The most variants at one point that are measured again. Any further ones can only tie.
const MOST_FINALISTS: usize = 8;

/// The measured variants at one point.
pub struct Ranking {
    pub variants: Vec<Variant>,
    /// A position in `variants`.
    pub baseline: Option<usize>,
}

pub struct Variant {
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

    fn relative_to(&self, other: &Self, comparer: &Comparer) -> Option<Change> {
        comparer.cold(Design::Paired, &other.measurements(), &self.measurements())
    }
}

impl Ranking {
    /// The fastest variant and those that are not clearly slower, each with its change from the fastest.
    fn leaders(&self, comparer: &Comparer) -> Vec<(usize, Option<Change>)> {
        let mut order: Vec<_> = (0..self.variants.len()).filter(|&index| self.variants[index].is_ranked()).collect();
        tiny_sort::stable::sort_by(&mut order, |&a, &b| {
            self.variants[a].log_time().total_cmp(&self.variants[b].log_time())
        });
        let Some(&best) = order.first() else { return Vec::new() };
        let best = &self.variants[best];
        let behind = |variant: &Variant| {
            let change = variant.relative_to(best, comparer);
            // One that lost clearly in the first round stays out, whatever the final's noise.
            let at_first = || comparer.cold(Design::Independent, &[&best.first], &[&variant.first]);
            let is_slower = |change: Option<Change>| change.is_some_and(|it| it.verdict == Verdict::Slower);
            (!(is_slower(change) || (variant.again.is_empty() && is_slower(at_first())))).then_some(change)
        };
        order.into_iter().filter_map(|index| Some((index, behind(&self.variants[index])?))).collect()
    }

    /// Those to measure again, or none if there is a clear winner.
    pub fn finalists(&self, comparer: &Comparer) -> Vec<usize> {
        let leaders: Vec<_> = self.leaders(comparer).into_iter().map(|(index, _)| index).take(MOST_FINALISTS).collect();
        if leaders.len() > 1 { leaders } else { Vec::new() }
    }

    /// Whether more rounds might still part the leaders.
    pub fn is_open(&self, comparer: &Comparer) -> bool {
        let mut changes = self.leaders(comparer).into_iter().skip(1).filter_map(|(_, change)| change);
        changes.any(|change| change.verdict == Verdict::Unsure || change.share() > comparer.gate.threshold)
    }

    pub fn standings(&self, comparer: &Comparer, relative_to: &str) -> Vec<Standing> {
        let leaders: Vec<_> = self.leaders(comparer).into_iter().map(|(index, _)| index).collect();
        let standing = |(index, variant): (usize, &Variant)| {
            let baseline = self.baseline.filter(|&baseline| variant.is_ranked() && self.variants[baseline].is_ranked());
            let change = baseline.and_then(|baseline| variant.relative_to(&self.variants[baseline], comparer));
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
