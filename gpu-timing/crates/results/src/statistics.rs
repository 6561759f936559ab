//! Statistics of samples that are quantised, and correlated within and between rounds.

use crate::{Interval, Spread, Times};

/// The fewest rounds that give an interval. With fewer, even their whole range is not a 95 % interval for the median.
pub const MIN_ROUNDS: usize = 6;

/// Consecutive rounds are pooled into at most this many groups. The groups grow as sampling goes on, so they come to
/// outlast slow disturbances, and are then nearly independent.
const MAX_GROUPS: usize = 8;

/// Samples in the order taken, and where each round ends.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    values: Vec<f64>,
    round_ends: Vec<usize>,
    blur: f64,
    step: f64,
}

impl Samples {
    /// For a timer whose readings of one true time fall on a few steps, up to `blur` to either side.
    ///
    /// A plain median of those jumps by a whole step when a few samples change sides. So each sample counts as spread
    /// evenly over that range. The median is then as steady as a mean where the timer is all that varies, and is
    /// still the plain one where the samples lie far apart.
    ///
    /// Readings are rounded to a `step`. A few can all fall on one by chance, so the interval always allows for that.
    pub fn blurred(blur: f64, step: f64) -> Self {
        Self { blur, step, ..Self::default() }
    }

    pub fn push_round(&mut self, values: impl IntoIterator<Item = f64>) {
        self.values.extend(values);
        if self.values.len() > self.round_ends.last().copied().unwrap_or(0) {
            self.round_ends.push(self.values.len());
        }
    }

    pub fn with_round(mut self, values: &[f64]) -> Self {
        self.push_round(values.iter().copied());
        self
    }

    /// Keeps the first `count`.
    pub fn truncate(&mut self, count: usize) {
        self.values.truncate(count);
        self.round_ends.retain(|&end| end < count);
        self.push_round([]);
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn rounds(&self) -> usize {
        self.round_ends.len()
    }

    /// The median, and its 95 % interval if there are enough rounds. There must be a sample.
    ///
    /// This is Woodruff's interval. The share of samples below the median differs from group to
    /// group; its standard error says which quantiles of all the samples bound the median. Samples
    /// of one round need not be independent, because only whole groups are compared.
    pub fn median(&self, tick: f64) -> (f64, Option<Interval>) {
        let sorted = sorted(&self.values);
        let (median, bounds) = if self.blur > 0.0 { self.blurred_median(&sorted) } else { self.plain_median(&sorted) };
        (median, bounds.map(|[low, high]| Interval { low_s: (low - tick / 2.0).max(0.0), high_s: high + tick / 2.0 }))
    }

    /// The mean, and its 95 % interval from how the groups differ, if there are enough rounds.
    pub fn mean(&self, tick: f64) -> (f64, Option<Interval>) {
        let mean = self.values.iter().sum::<f64>() / self.values.len() as f64;
        // Slow calls at regular intervals can make all the groups alike, although the samples may have just missed one.
        // So the interval is at least as wide as the effect of one more slow call.
        let one_more = (self.values.iter().copied().fold(mean, f64::max) - mean) / self.values.len() as f64;
        let reach = self.reach(0.0, |value| value).map(|reach| reach.max(one_more) + tick / 2.0);
        (mean, reach.map(|reach| Interval { low_s: (mean - reach).max(0.0), high_s: mean + reach }))
    }

    fn plain_median(&self, sorted: &[f64]) -> (f64, Option<[f64; 2]>) {
        let (median, last) = (quantile(sorted, 0.5), (sorted.len() - 1) as f64);
        // Samples equal to the median may count on either side, so take the worse of the two.
        let without_ties = self.reach(0.25, |value| f64::from(value < median));
        let with_ties = self.reach(0.25, |value| f64::from(value <= median));
        let around = |reach: f64| {
            let ranks = [((0.5 - reach).max(0.0) * last).floor(), ((0.5 + reach).min(1.0) * last).ceil()];
            ranks.map(|rank| sorted[rank as usize])
        };
        (median, without_ties.zip(with_ties).map(|(without, with)| around(without.max(with))))
    }

    fn blurred_median(&self, sorted: &[f64]) -> (f64, Option<[f64; 2]>) {
        let count = sorted.len() as f64;
        let part_below = |time: f64, value: f64| (0.5 + (time - value) / (2.0 * self.blur)).clamp(0.0, 1.0);
        // Bisects for the time at which the share of samples below it first satisfies `is_enough`.
        let search = |beyond: f64, is_enough: &dyn Fn(f64) -> bool| {
            let (mut low, mut high) = (sorted[0] - beyond, sorted[sorted.len() - 1] + beyond);
            while high - low > (self.blur * 1e-6).max(4.0 * f64::EPSILON * high.abs()) {
                let time = low.midpoint(high);
                let share = sorted.iter().map(|&value| part_below(time, value)).sum::<f64>() / count;
                *if is_enough(share) { &mut high } else { &mut low } = time;
            }
            low.midpoint(high)
        };
        let around = |reach: f64| {
            let beyond = 2.0 * reach.min(0.5) * self.blur;
            [search(beyond, &|share| share >= 0.5 - reach), search(beyond, &|share| share > 0.5 + reach)]
        };
        let [low, high] = around(0.0);
        let median = low.midpoint(high);
        let variance = sorted.iter().map(|&value| (part_below(median, value) - 0.5).powi(2)).sum::<f64>() / count;
        // A span is the difference of two timestamps, each rounded with a variance of a twelfth of the step's square.
        let of_rounding = (self.step / (2.0 * self.blur)).powi(2) / 6.0;
        (median, self.reach(variance.max(of_rounding), |value| part_below(median, value)).map(around))
    }

    /// Half the width of the 95 % interval for the mean of `part(sample)`. It is never less than it would be for
    /// independent samples whose parts have this `variance`.
    fn reach(&self, variance: f64, part: impl Fn(f64) -> f64) -> Option<f64> {
        if self.rounds() < MIN_ROUNDS {
            return None;
        }
        let (groups, count) = (self.rounds().min(MAX_GROUPS), self.values.len() as f64);
        let end_of =
            |group: usize| (group * self.rounds() / groups).checked_sub(1).map_or(0, |round| self.round_ends[round]);
        let sum = |values: &[f64]| values.iter().map(|&value| part(value)).sum::<f64>();
        let mean = sum(&self.values) / count;
        let squares: f64 = (0..groups)
            .map(|group| &self.values[end_of(group)..end_of(group + 1)])
            .map(|values| (sum(values) - mean * values.len() as f64).powi(2))
            .sum();
        let between_groups = squares / count.powi(2) * groups as f64 / (groups - 1) as f64;
        Some(distrs::StudentsT::ppf(0.975, (groups - 1) as f64) * between_groups.max(variance / count).sqrt())
    }

    /// Like [`Samples::into_times`], for times that are reported by their mean.
    pub fn into_times_by_mean(self, tick: f64) -> Times {
        let (_, mean_interval) = self.mean(tick);
        Times { by_mean: true, mean_interval, ..self.into_times(tick) }
    }

    /// The samples' statistics, with the other fields left at their defaults. There must be a sample.
    pub fn into_times(self, tick: f64) -> Times {
        let (median_s, interval) = self.median(tick);
        let (sorted, count) = (sorted(&self.values), self.values.len());
        let mean_s = sorted.iter().sum::<f64>() / count as f64;
        let squares: f64 = sorted.iter().map(|value| (value - mean_s).powi(2)).sum();
        let [min_s, q1_s, q3_s, max_s] = [0.0, 0.25, 0.75, 1.0].map(|share| quantile(&sorted, share));
        // Both quartiles can be on one timer step while the blurred median is just off it. Keep the three in order.
        let (q1_s, q3_s) = (q1_s.min(median_s), q3_s.max(median_s));
        Times {
            median_s,
            interval,
            mean_s,
            stdev_s: (count > 1).then(|| (squares / (count - 1) as f64).sqrt()),
            spread: Some(Spread { min_s, q1_s, q3_s, max_s }),
            count,
            calls_per_sample: 1,
            samples_s: self.values,
            ..Times::default()
        }
    }
}

/// Rounds away the noise of floating point, so that equal readings stay equal and files stay small.
pub fn picoseconds(seconds: f64) -> f64 {
    (seconds * 1e12).round().max(1.0) / 1e12
}

/// `None` if there are no values, or one is missing.
pub fn mean_of_all(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let values = values.collect::<Option<Vec<_>>>()?;
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// `values` must not be empty.
pub fn median(values: &[f64]) -> f64 {
    quantile(&sorted(values), 0.5)
}

/// Interpolates between neighbours. `sorted` must not be empty.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    let rank = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[rank.floor() as usize], sorted[rank.ceil() as usize]);
    below + (above - below) * rank.fract()
}

/// Whether the time drifted: the interquartile ranges of the first and the last third of the samples are clearly apart,
/// by more than the timer's own `jitter`.
pub fn drifts(values: &[f64], jitter: f64) -> bool {
    let third = values.len() / 3;
    if third < 4 {
        return false;
    }
    let (first, last) = (sorted(&values[..third]), sorted(&values[values.len() - third..]));
    let gap = |low: &[f64], high: &[f64]| quantile(high, 0.25) - quantile(low, 0.75);
    gap(&first, &last).max(gap(&last, &first)) > (0.02 * quantile(&first, 0.5)).max(jitter)
}

/// Whether a nearly empty gap splits the samples into two tight groups of at least 15 % each.
pub fn has_two_modes(values: &[f64], jitter: f64) -> bool {
    if values.len() < 20 {
        return false;
    }
    let sorted = sorted(values);
    let (least, stride) = (sorted.len() * 15 / 100, 1 + sorted.len() / 50);
    let gap = |at: usize| sorted[at + stride - 1] - sorted[at - 1];
    let Some(at) = (least..=sorted.len() - least + 1 - stride).max_by(|&a, &b| gap(a).total_cmp(&gap(b))) else {
        return false;
    };
    let width = |group: &[f64]| quantile(group, 0.75) - quantile(group, 0.25);
    let widths = width(&sorted[..at]) + width(&sorted[at + stride - 1..]);
    gap(at) > (2.0 * widths).max(0.05 * quantile(&sorted, 0.5)).max(jitter)
}

/// Thresholds for calling work uneven, which means that a few very slow samples make up much of its total time.
#[derive(Debug, Clone, Copy)]
pub struct Unevenness {
    /// A sample is costly if it exceeds three times the typical sample plus this.
    pub jitter_s: f64,
    /// Work is uneven if costly samples raise the mean by this share of the typical sample, plus `usual_s`.
    pub share: f64,
    /// How much the machine's own delays raise the mean, even for steady work.
    pub usual_s: f64,
}

impl Unevenness {
    /// The 40th percentile. The median would fall between the two groups when every second call is costly.
    fn typical_s(values: &[f64]) -> f64 {
        if values.is_empty() { 0.0 } else { quantile(&sorted(values), 0.4) }
    }

    fn excess_over_s(&self, typical_s: f64, values: &[f64]) -> f64 {
        let costly = values.iter().filter(|&&value| value > 3.0 * typical_s + self.jitter_s);
        costly.map(|value| value - typical_s).sum::<f64>() / values.len().max(1) as f64
    }

    /// What the costly samples add to the mean.
    pub fn excess_s(&self, values: &[f64]) -> f64 {
        self.excess_over_s(Self::typical_s(values), values)
    }

    pub fn shows_in(&self, values: &[f64]) -> bool {
        self.shows_in_each(values, 1)
    }

    /// Whether every quarter of the samples is uneven, which rules out a single disturbance.
    pub fn recurs_in(&self, values: &[f64]) -> bool {
        self.shows_in_each(values, 4)
    }

    fn shows_in_each(&self, values: &[f64], parts: usize) -> bool {
        let (typical_s, edge) = (Self::typical_s(values), |part: usize| part * values.len() / parts);
        let excess_s = |part| self.excess_over_s(typical_s, &values[edge(part)..edge(part + 1)]);
        (0..parts).all(|part| excess_s(part) > self.share * typical_s + self.usual_s)
    }
}

#[cfg(test)]
mod tests;
