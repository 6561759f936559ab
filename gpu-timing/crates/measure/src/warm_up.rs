//! Warms the work up, and measures roughly how long it takes. There is no gate, so lazy loading and JIT cannot
//! deadlock.

use std::time::Duration;

use base::{Cache, Outcome, bail};
use device::api::sampler::{Clock, Sampler};
use results::Settings;

use crate::pacer::idle_clock_hz;
use crate::round::{self, Shape, Subject};
use crate::work::Work;

/// If the GPU's clock is below its rated speed, warm-up goes on until it has not risen for this long.
const CLOCK_PLATEAU: Duration = Duration::from_millis(30);
const LONGEST_CLOCK_WAIT: Duration = Duration::from_millis(500);

/// A call that holds the host this long may be compiling, tuning or capturing a graph. Warm-up goes on while each such
/// call is followed by one that is `SETTLING` times as quick.
const SLOW_START: Duration = Duration::from_millis(10);
const SETTLING: u32 = 4;

/// Calls on the host are batched until a sample takes this long, so that the cost of reading the clock is negligible.
const SHORTEST_HOST_SAMPLE_S: f64 = 2e-6;

/// What one sample of the warm work costs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    /// How many calls the sample held.
    pub calls: usize,
    /// The sample's uncorrected time.
    pub sample_s: f64,
    /// The host's time to queue it.
    pub queuing: Duration,
    /// The wall time of the whole sample, including its reset and flush.
    pub wall: Duration,
    /// How many commands it returned.
    pub commands: usize,
}

pub(super) fn warm_up(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    settings: &Settings,
    cache: Cache,
    rated_clock_hz: Option<u64>,
    may_batch: bool,
) -> Outcome<Pace> {
    let traits = sampler.traits();
    let may_batch = may_batch && traits.clock == Clock::Host && cache == Cache::Warm;
    let mut shape =
        Shape { depth: 1, calls: 1, cache, flush_apart: false, gated: false, has_commands: false, route: None };
    let began = sampler.now();
    let (mut runs, mut long_enough, mut best_clock, mut clock_rose) = (0, 0, 0.0, began);
    let (mut last_queuing, mut settled) = (Duration::ZERO, began);
    loop {
        let before = sampler.now();
        let taken = round::ungated(sampler, &mut Subject::Work(work), shape)?;
        let now = sampler.now();
        if runs > 0 && sampler.submission().is_some_and(|submission| submission.was_idle()) {
            bail!("the work submitted nothing and returned no command buffer: end it with `Ok(encoder.finish())`");
        }
        let sample_s = taken.round.times_s[0];
        let pace =
            Pace { calls: shape.calls, sample_s, queuing: taken.queuing, wall: now - before, commands: taken.commands };
        runs += 1;
        shape.has_commands = taken.commands > 0;

        let is_settling = last_queuing >= SLOW_START && last_queuing > SETTLING * taken.queuing;
        last_queuing = taken.queuing;
        if is_settling {
            // The device was idle while the host compiled, so its clock has had no time to rise.
            (settled, clock_rose) = (now, now);
        }

        let clock = taken.round.clock_hz.unwrap_or(0.0);
        if clock > best_clock * 1.02 {
            (best_clock, clock_rose) = (clock, now);
        }
        let is_rated = |clock_hz: f64| rated_clock_hz.is_none_or(|rated| clock_hz >= 0.98 * rated as f64);
        // Work that draws much power lowers the clock by itself, and waiting does not cure that.
        let clock_is_up = clock == 0.0
            || is_rated(clock)
            || now - clock_rose >= CLOCK_PLATEAU
            || now - settled >= LONGEST_CLOCK_WAIT
            || idle_clock_hz(sampler)?.is_some_and(is_rated);

        // Two samples in a row must be long enough, since an interrupt can lengthen any one of them.
        long_enough += 1;
        let is_short = sample_s < SHORTEST_HOST_SAMPLE_S.max(100.0 * traits.timer.tick_s);
        if may_batch && work.can_batch() && is_short && shape.calls < 1 << 20 {
            (shape.calls, long_enough) = (shape.calls * 2, 0);
        }
        let is_warm = runs >= settings.cold_warmup_runs && long_enough >= 2 && clock_is_up && !is_settling;
        if is_warm
            || settings
                .cold_max_warmup_walltime
                .is_some_and(|limit| (0.0..=(now - began).as_secs_f64()).contains(&limit))
        {
            return Ok(pace);
        }
    }
}
