//! Measures what a device's events are like.

use std::sync::Mutex;
use std::time::Duration;

use base::{DeviceKind, Fetch, ProcessNoise, Result, TimerModel, lock};
use litemap::LiteMap;

use super::empty_kernel;
use super::stream::Event;
use super::tools::{BULKY_STEPS, Tools};
use crate::api::{Routes, tick_s, typical_s};

/// The longest that was seen on Hopper. The method only uses it to tell work that has a transfer from work that has none.
const HANDOVER_S: f64 = 8e-6;
/// Samples are taken with this many bulky launches queued behind them.
const BEHIND: [usize; 5] = [0, 2, 4, 8, 16];
/// Bounds on the blur, as shares of what events read for an empty kernel. One kernel's readings do not show all the
/// steps in which other kernels' ends are noticed, and a range above these comes from a busy device, or from no gate.
const BLUR: [f64; 2] = [0.1, 0.125];
/// The correction is no truer than this share of what events read for an empty kernel.
const RESOLUTION: f64 = 0.02;

/// It is measured once for each device.
pub(super) fn model(tools: &mut Tools) -> Result<TimerModel> {
    static MODELS: Mutex<LiteMap<usize, TimerModel>> = Mutex::new(LiteMap::new());
    let mut models = lock(&MODELS);
    if let Some(&model) = models.get(&tools.device.ordinal()) {
        return Ok(model);
    }
    let model = measure(tools)?;
    Ok(*models.entry(tools.device.ordinal()).or_insert(model))
}

pub(super) fn routes(timer: TimerModel) -> Routes {
    Routes {
        slow_quantile: 0.9,
        least_handover_s: timer.jitter_s().max(1.5e-6),
        crowded_depth: 16 * timer.round_depth,
        plain_steps: 2,
        bulky_steps: BULKY_STEPS,
    }
}

/// How long a round lingers before its samples: up to about eight ticks, evenly spread from round to round. Samples that
/// all began at one point of a tick would all be rounded the same way.
pub(super) fn dither_cycles(round: usize, tick_s: f64) -> u64 {
    const CYCLES_A_SECOND: f64 = 2e9;
    ((round as f64 * std::f64::consts::GOLDEN_RATIO).fract() * 8.0 * tick_s * CYCLES_A_SECOND) as u64
}

fn measure(tools: &mut Tools) -> Result<TimerModel> {
    let kernel_s = empty_kernel::seconds(tools, None)?;
    let tick_s = measure_tick_s(tools)?;
    let readings_s = read_empty_kernels(tools, tick_s)?;
    let (typical_s, mut alone_s) =
        (readings_s.each_ref().map(|readings_s| typical_s(readings_s)), readings_s[0].clone());
    tiny_sort::stable::sort_by(&mut alone_s, f64::total_cmp);
    let (empty_s, edge) = (typical_s[0], alone_s.len() / 16);

    let half_range_s = (alone_s[alone_s.len() - 1 - edge] - alone_s[edge]) / 2.0;
    let stall_s = typical_s[BEHIND.len() - 1] - empty_s;
    let stalled = typical_s.iter().position(|reading_s| reading_s - empty_s > stall_s / 2.0);
    let fetch = stalled.filter(|_| stall_s > 0.1 * empty_s).map(|at| Fetch { launches: BEHIND[at], stall_s });
    let guess = ProcessNoise::guess(DeviceKind::Gpu);
    Ok(TimerModel {
        tick_s,
        blur_s: half_range_s.clamp(BLUR[0] * empty_s, BLUR[1] * empty_s).max(tick_s),
        resolution_s: RESOLUTION * empty_s,
        overhead_s: (empty_s - kernel_s).max(0.0),
        // Then a round fits, with its flushes and events, unless the work's own launches are bulky.
        round_depth: fetch.map_or(BEHIND[BEHIND.len() - 1], |fetch| fetch.launches) / 2,
        handover_s: HANDOVER_S,
        fetch,
        between_processes: ProcessNoise { floor_s: guess.floor_s.max(tick_s / 2.0), ..guess },
    })
}

fn measure_tick_s(tools: &Tools) -> Result<f64> {
    let side = &tools.side;
    let events = (0..48).map(|_| Event::new(&side.context)).collect::<Result<Vec<_>>>()?;
    for (index, event) in events.iter().enumerate() {
        tools.start_clock(side, dither_cycles(index, 0.5e-6))?;
        event.record(side)?;
    }
    side.wait()?;
    // Spans to the next event but one, as well, give some that differ by a single step.
    let pairs = events.windows(3).flat_map(|three| [(&three[0], &three[1]), (&three[0], &three[2])]);
    let spans_ns = pairs.map(|(start, stop)| Ok((stop.seconds_since(start)? * 1e9).round() as u64));
    Ok(tick_s(&spans_ns.collect::<Result<Vec<_>>>()?))
}

/// What events read around an empty kernel, for each of [`BEHIND`].
fn read_empty_kernels(tools: &mut Tools, tick_s: f64) -> Result<[Vec<f64>; BEHIND.len()]> {
    let (side, mut readings_s) = (tools.side.clone(), BEHIND.map(|_| Vec::new()));
    let (start, stop, mut is_gated) = (Event::new(&side.context)?, Event::new(&side.context)?, true);
    // A reading can be half a tick off. This many bring that down to 50 ns.
    let passes = ((tick_s / 100e-9).powi(2) as usize).clamp(32, 128);
    for pass in 0..passes {
        // A pass has an odd number of launches, so that each kind of sample visits all of the stream's slots.
        tools.launch_empty(&side)?;
        for (behind, readings_s) in BEHIND.into_iter().zip(&mut readings_s) {
            is_gated = is_gated && tools.gate.hold(&side, Duration::from_millis(100)).is_ok();
            let queue = || {
                tools.start_clock(&side, dither_cycles(pass, tick_s))?;
                start.record(&side)?;
                tools.launch_empty(&side)?;
                stop.record(&side)?;
                (0..behind).try_for_each(|_| tools.launch_padded(&side, BULKY_STEPS))
            };
            let queued = queue();
            // Under a debugger every launch waits, and each further gate would cost its whole deadline.
            is_gated &= !tools.gate.lapsed();
            tools.gate.open();
            queued.and(side.wait())?;
            readings_s.push(stop.seconds_since(&start)?);
        }
    }
    Ok(readings_s)
}
