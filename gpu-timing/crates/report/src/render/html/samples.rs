//! A state's samples, reduced to what a chart can show.

use std::ops::RangeInclusive;

use results::{quantile, sorted};
use serde::Serialize;

const MOST_BINS: f64 = 40.0;

#[derive(Debug, Serialize)]
pub(super) struct Histogram {
    first_centre_s: f64,
    width_s: f64,
    counts: Vec<usize>,
    /// How many samples are so far out that drawing them would squeeze the rest into one bar.
    outliers: usize,
}

/// The samples in order.
#[derive(Debug, Serialize)]
pub(super) struct Trace {
    /// Each value stands for this many samples.
    stride: usize,
    /// To six digits.
    values_ns: Vec<f64>,
}

/// Samples outside this range are outliers. There must be a sample.
fn usual(sorted: &[f64]) -> RangeInclusive<f64> {
    let [low, median, high] = [0.02, 0.5, 0.98].map(|share| quantile(sorted, share));
    let reach = (2.0 * (high - low)).max(0.01 * median.abs());
    low - reach..=high + reach
}

/// Bins are a whole number of the timer's ticks wide. Otherwise some would hold one more tick than their neighbours,
/// and look like modes.
pub(super) fn histogram(samples_s: &[f64]) -> Option<Histogram> {
    samples_s.first()?;
    let all = sorted(samples_s);
    let (usual, median) = (usual(&all), quantile(&all, 0.5));
    let inside: Vec<_> = all.iter().copied().filter(|value| usual.contains(value)).collect();
    let (first, span) = (*inside.first()?, inside.last()? - inside.first()?);
    // Smaller gaps are the rounding of an `f32`.
    let gaps = inside.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 1e-6 * median.abs());
    let tick = gaps.min_by(f64::total_cmp).unwrap_or((1e-3 * median.abs()).max(1e-12));
    let bins = (2.0 * (inside.len() as f64).sqrt()).clamp(5.0, MOST_BINS);
    let width_s = tick * (span / tick / bins).ceil().max(1.0);
    let bin = |value: f64| (((value - first + tick / 2.0) / width_s) as usize).min(MOST_BINS as usize);
    let mut counts = vec![0; bin(first + span) + 1];
    let last = counts.len() - 1;
    inside.iter().for_each(|&value| counts[bin(value).min(last)] += 1);
    Some(Histogram {
        first_centre_s: first + (width_s - tick) / 2.0,
        width_s,
        counts,
        outliers: all.len() - inside.len(),
    })
}

/// At most `limit` values. Each is the first of its stride, or else an outlier in it, so that no spike is lost.
pub(super) fn trace(samples_s: &[f64], limit: usize) -> Option<Trace> {
    samples_s.first()?;
    let (stride, usual) = (samples_s.len().div_ceil(limit), usual(&sorted(samples_s)));
    let picked = samples_s
        .chunks(stride)
        .map(|run| run.iter().copied().filter(|value| !usual.contains(value)).reduce(f64::max).unwrap_or(run[0]));
    let rounded = picked.map(|seconds| format!("{:.5e}", seconds * 1e9).parse().unwrap_or(0.0));
    Some(Trace { stride, values_ns: rounded.collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn evenly_spread_ticks_give_even_bars() {
        let samples: Vec<_> = (0..9000).map(|index| f64::from((2e-6 + f64::from(index % 90) * 32e-9) as f32)).collect();
        assert_eq!(histogram(&samples).unwrap().counts, [300; 30]);
    }

    #[test]
    fn every_sample_is_in_a_bar_or_counted_as_an_outlier() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 2, 3, 50, 5000] {
            let mut samples: Vec<_> = (0..count).map(|_| 1e-5 + random.f64() * 1e-7).collect();
            samples[0] = 1.0;
            let histogram = histogram(&samples).unwrap();
            assert_eq!(histogram.counts.iter().sum::<usize>() + histogram.outliers, count);
            assert_eq!(histogram.outliers, usize::from(count >= 50));
        }
        assert_eq!(histogram(&[1e-6; 7]).unwrap().counts, [7]);
        assert!(histogram(&[]).is_none());
    }

    #[test]
    fn a_long_trace_keeps_its_one_spike() {
        let mut samples = vec![1e-6; 100_001];
        samples[77_777] = 9e-6;
        let trace = trace(&samples, 100).unwrap();
        assert_eq!(trace.values_ns.len(), 100);
        assert_eq!(trace.values_ns.iter().position(|&ns| ns == 9000.0), Some(77_777 / trace.stride));
    }
}
