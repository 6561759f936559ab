//! Measures what a device's timestamps are like.

use std::sync::Arc;

use base::{DeviceKind, Result, bail};

use super::link::Link;
use super::marks::Stamp;
use super::stamps::Stamps;
use super::tools::Tools;
use super::wgpu;
use crate::api::{tick_s, typical_s};

/// The coarsest step that samples can see between. Many GPUs have 1.024 µs, and browsers round to 65.5 µs.
const COARSEST_TICK_S: f64 = 2.5e-6;
const SAMPLES: usize = 32;
const DISPATCHES: usize = 64;

#[derive(Debug, Clone, Copy)]
pub(super) struct Calibration {
    pub tick_s: f64,
    /// What a dispatch that does nothing adds to a pass. It has no barrier, since that is no part of a shader's time.
    pub kernel_s: f64,
    /// What a benchmark's sample of such a dispatch reads.
    pub sample_s: f64,
    /// What a region reads above its work's time: the smaller of a pass's and an encoder's.
    pub region_overhead_s: f64,
    /// The time of one step of [`Tools::delay`].
    pub delay_s: f64,
}

/// Opens a sample. Its timestamp is at the end of a pass that waits for all before it, so that the flush is not timed.
pub(super) fn start_sample(stamps: &Arc<Stamps>, tools: &Tools, encoder: &mut wgpu::CommandEncoder) -> Result<Stamp> {
    let places = stamps.take(1)?;
    let stamp = Stamp::at(stamps, &places, 0).of_own_encoder();
    tools.order_copies(encoder);
    tools.empty(encoder, Some(places.at_end_of_pass(0)));
    stamps.read_after(encoder, places);
    Ok(stamp)
}

impl Calibration {
    pub fn measure(link: &Link, stamps: &Arc<Stamps>, tools: &Tools, kind: DeviceKind) -> Result<Self> {
        let stamp = |encoder: &mut _| Stamp::write(stamps, encoder).map(Stamp::of_own_encoder);
        let spans_s = |count: usize, record: &dyn Fn(usize, &mut wgpu::CommandEncoder) -> Result<[Stamp; 2]>| {
            let mut encoder = link.encoder();
            let spans = (0..count).map(|index| record(index, &mut encoder)).collect::<Result<Vec<_>>>()?;
            link.scoped(|_| link.submit([encoder.finish()]))?;
            spans.iter().map(|[start, stop]| stop.seconds_since(start)).collect::<Result<Vec<_>>>()
        };
        let sampled = |count: usize, work: &dyn Fn(usize, &mut wgpu::CommandEncoder)| {
            spans_s(count, &|index, encoder| {
                let start = start_sample(stamps, tools, encoder)?;
                work(index, encoder);
                Ok([start, stamp(encoder)?])
            })
        };
        // The first use of a shader may compile it.
        sampled(1, &|_, encoder| tools.delay(encoder, 1))?;
        let delays_s = sampled(8, &|index, encoder| tools.delay(encoder, index + 1))?;
        let samples_s = sampled(SAMPLES, &|_, encoder| tools.empty(encoder, None))?;
        let [short_s, long_s] =
            [1, 1 + DISPATCHES].map(|count| sampled(8, &|_, encoder| tools.unordered_empties(encoder, count)));
        let (short_s, long_s) = (short_s?, long_s?);
        let in_encoders_s = spans_s(SAMPLES, &|_, encoder| {
            let start = stamp(encoder)?;
            tools.empty(encoder, None);
            Ok([start, stamp(encoder)?])
        })?;
        let of_passes_s = spans_s(SAMPLES, &|_, encoder| {
            let places = stamps.take(2)?;
            let span = [0, 1].map(|offset| Stamp::at(stamps, &places, offset).of_own_encoder());
            let beginning_of_pass_write_index = Some(places.first);
            let writes = wgpu::ComputePassTimestampWrites { beginning_of_pass_write_index, ..places.at_end_of_pass(1) };
            tools.empty(encoder, Some(writes));
            stamps.read_after(encoder, places);
            Ok(span)
        })?;

        let tick_s = fine_tick_s(&[&delays_s[..], &samples_s, &long_s, &in_encoders_s, &of_passes_s].concat())?;
        let [sample_s, short_s, long_s, in_encoder_s, of_pass_s] =
            [samples_s, short_s, long_s, in_encoders_s, of_passes_s].map(|readings_s| cost_s(&readings_s, kind));
        let kernel_s = ((long_s - short_s) / DISPATCHES as f64).clamp(0.0, sample_s);
        let delay_s =
            (1..).zip(delays_s).map(|(steps, time_s)| time_s / f64::from(steps)).fold(f64::INFINITY, f64::min);
        Ok(Self {
            tick_s,
            kernel_s,
            sample_s,
            region_overhead_s: (in_encoder_s.min(of_pass_s) - kernel_s).max(0.0),
            delay_s: delay_s.max(1e-6),
        })
    }
}

/// What known work costs. On a CPU, most readings can include a wait for a core, which the real work may not have.
fn cost_s(readings_s: &[f64], kind: DeviceKind) -> f64 {
    match kind {
        DeviceKind::Cpu => readings_s.iter().copied().fold(f64::INFINITY, f64::min),
        _ => typical_s(readings_s),
    }
}

/// The step of the timer that read these spans, unless that is too coarse to use.
fn fine_tick_s(spans_s: &[f64]) -> Result<f64> {
    let spans_ns: Vec<_> = spans_s.iter().map(|span_s| (span_s * 1e9).round() as u64).collect();
    match tick_s(&spans_ns) {
        _ if spans_ns.iter().all(|&ns| ns == 0) => bail!("the device's timestamps do not advance"),
        tick_s if tick_s > COARSEST_TICK_S => bail!(
            "the device's timestamps move in steps of {:.1} µs, and the limit is {} µs: a device that is made without \
             TIMESTAMP_QUERY is timed by the host's clock",
            tick_s * 1e6,
            COARSEST_TICK_S * 1e6
        ),
        tick_s => Ok(tick_s),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_cpus_waits_are_not_taken_for_overhead() {
        let readings_s = [400.0, 30.0, 380.0, 390.0];
        assert_eq!([DeviceKind::Cpu, DeviceKind::Gpu].map(|kind| cost_s(&readings_s, kind)), [30.0, 300.0]);
    }

    #[test]
    fn a_coarse_or_still_timer_has_a_reason() {
        let read = |tick_ns: u64| fine_tick_s(&[0, 1, 3, 4, 9, 1, 0, 17].map(|ticks| (ticks * tick_ns) as f64 / 1e9));
        assert_eq!(read(1024), Ok(1024e-9));
        assert!(read(65_536).unwrap_err().to_string().contains("steps of 65.5 µs"));
        assert!(read(0).unwrap_err().to_string().contains("do not advance"));
    }
}
