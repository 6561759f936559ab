//! How far one process's time may lie from another's when nothing has changed.
//!
//! A run's samples do not show this, because a process keeps the same buffer addresses and launch latency throughout.
//! So the expected noise comes from the timer model that is stored with each time.

use super::TimeKind;
use crate::device::timer_model::ProcessNoise;
use crate::device::{DeviceInfo, DeviceKind};
use crate::region::record::RegionRow;
use crate::results::{DoubtKind, Measurement, Times};

/// The standard deviation between processes, as a share of a time whose samples are too few to say how steady it is.
const UNKNOWN_SHARE: f64 = 0.05;
const FEW_SAMPLES: usize = 3;
const MANY_SAMPLES: usize = 32;

/// A normal distribution's interquartile range, in standard deviations.
const QUARTILE_RANGE: f64 = 1.349;

/// One time from one process.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reading {
    /// The index of its run. A paired comparison matches old and new readings by it.
    pub run: usize,
    pub time_s: f64,
    /// The standard deviation that it is expected to have over processes.
    pub error_s: f64,
    /// The noise floor: the largest fixed offset between two processes. It is a hard bound, and comes on top of
    /// `error_s`.
    pub floor_s: f64,
    /// The part of the floor that comes from the device and not the host. A change within it counts as no change.
    pub negligible_s: f64,
    /// Whether the true time is known to be longer.
    pub is_too_short: bool,
}

/// Where a time comes from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub run: usize,
    pub measurement: &'a Measurement,
    pub device: &'a DeviceInfo,
    pub is_nvbench: bool,
}

impl Reading {
    /// Each side's readings of one kind of time.
    pub fn of_sides(sides: &[Vec<Source>; 2], kind: TimeKind) -> [Vec<Self>; 2] {
        // Old files have only means, and uneven work is reported by its mean. A median is not comparable with a mean
        // when samples are skewed, so if any side needs means, all use them.
        let by_mean =
            sides.iter().flatten().filter_map(|it| kind.of(it.measurement)).any(|it| it.by_mean || it.spread.is_none());
        sides.each_ref().map(|side| side.iter().filter_map(|source| Self::of(source, kind, by_mean)).collect())
    }

    fn of(source: &Source, kind: TimeKind, by_mean: bool) -> Option<Self> {
        let (measurement, times) = (source.measurement, kind.of(source.measurement)?);
        let time_s = if by_mean && times.mean_s > 0.0 { times.mean_s } else { times.median_s };
        let scatter_s = scatter_s(times);
        let has_host_time = measurement.has_doubt(DoubtKind::IncludesHostTime);
        let guess = || if measurement.on_host { ProcessNoise::HOST } else { ProcessNoise::guess(source.device.kind) };
        let noise = measurement.timer.map_or_else(guess, |timer| timer.between_processes);
        let process_s = if measurement.on_host || has_host_time || source.device.kind == DeviceKind::Cpu {
            // Whatever scatters a CPU's samples (its clock, its caches, its neighbours) lasts long
            // enough to move a whole run.
            (ProcessNoise::HOST.share * time_s).hypot(scatter_s.unwrap_or(0.0))
        } else {
            (noise.share * time_s).hypot((scatter_s.unwrap_or(0.0) - noise.scatter_s).max(0.0) / 4.0)
        };
        let is_ungated = has_host_time || kind == TimeKind::Sustained || (source.is_nvbench && kind == TimeKind::Hot);
        let error_s = process_s.hypot(sampling_error_s(times, by_mean));
        let is_too_short = measurement.has_doubt(DoubtKind::Unaccounted);
        Some(Self { is_too_short, ..Self::new(source.run, time_s, error_s, noise, is_ungated) })
    }

    fn new(run: usize, time_s: f64, error_s: f64, noise: ProcessNoise, is_ungated: bool) -> Self {
        let shortness = (2.0 - time_s / noise.short_s).clamp(0.0, 1.0);
        let floor = |short_s: f64| noise.floor_s + shortness * (short_s - noise.floor_s).max(0.0);
        let floor_s = floor(if is_ungated { noise.ungated_floor_s } else { noise.short_floor_s });
        Self { run, time_s, error_s, floor_s, negligible_s: floor(noise.short_floor_s), is_too_short: false }
    }

    /// A region's mean time for one call.
    pub fn of_region(row: &RegionRow, kind: TimeKind, run: usize) -> Option<Self> {
        let span_ns = row.span_per_call_ns();
        let time_ns = if kind == TimeKind::Busy { row.busy_per_call_ns() } else { span_ns };
        let time_s = time_ns.filter(|&time| time > 0.0 && time.is_finite())? * 1e-9;
        let noise = row.span_std_dev_ns.zip(span_ns).map(|(deviation, mean)| deviation / mean);
        let share = match noise.filter(|noise| noise.is_finite() && row.timed_calls >= FEW_SAMPLES as u64) {
            // A region's calls may do different amounts of work, so cap how much of their scatter counts as noise.
            Some(noise) => ProcessNoise::HOST
                .share
                .hypot((noise / 2.0).min(UNKNOWN_SHARE))
                .hypot(noise / (row.timed_calls as f64).sqrt()),
            None => UNKNOWN_SHARE.max(noise.unwrap_or(0.0)),
        };
        let noise = if row.device == "host" { ProcessNoise::HOST } else { ProcessNoise::guess(DeviceKind::Gpu) };
        Some(Self::new(run, time_s, share * time_s, noise, true))
    }
}

/// The samples' interquartile range.
fn scatter_s(times: &Times) -> Option<f64> {
    times.spread.map(|spread| spread.q3_s - spread.q1_s).or(times.stdev_s.map(|stdev| stdev * QUARTILE_RANGE))
}

fn sampling_error_s(times: &Times, by_mean: bool) -> f64 {
    let root_count = (times.count.max(1) as f64).sqrt();
    match (times.interval, times.stdev_s) {
        _ if (1..FEW_SAMPLES).contains(&times.count) => {
            (UNKNOWN_SHARE * times.median_s).max(times.stdev_s.unwrap_or(0.0))
        }
        _ if let Some(interval) = times.mean_interval.filter(|_| by_mean) => {
            (interval.high_s - interval.low_s) / (2.0 * 1.96)
        }
        (_, Some(stdev)) if by_mean => stdev / root_count,
        (Some(interval), _) => {
            // An interval is never narrower than the tick that the driver declares, and NVIDIA's OpenCL
            // declares 1 µs while it counts far finer. Many samples' quartiles bound their median too.
            let quartiles_s = scatter_s(times).filter(|&range| range > 0.0 && times.count >= MANY_SAMPLES);
            (interval.high_s - interval.low_s).min(quartiles_s.unwrap_or(f64::INFINITY)) / (2.0 * 1.96)
        }
        // A median's standard error is √(π/2) times a mean's.
        _ => 1.253 * scatter_s(times).unwrap_or(0.0) / QUARTILE_RANGE / root_count,
    }
}
