//! Samples on the host: two reads of the clock around the work.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use base::{Cache, ProcessNoise, Result, TimerModel};

use super::Host;
use crate::api::{Clock, Returned, Round, Sampler, Traits, tick_s};

const UNKNOWN_CACHE_BYTES: u64 = 64 << 20;
const WORDS_A_LINE: usize = 8;
/// Calls are batched, so they can be told apart more finely than a tick, down to about this.
const CYCLE_S: f64 = 0.25e-9;

/// It is 1 ns on most Linux machines, and 100 ns on Windows.
static TICK_S: LazyLock<f64> = LazyLock::new(|| {
    let origin = Instant::now();
    tick_s(&(0..200).map(|_| origin.elapsed().as_nanos() as u64).collect::<Vec<_>>())
});

/// Each step waits for the last, so another thread on the core barely slows it. It takes about 3 µs.
#[inline(never)]
fn reference_s() -> f64 {
    let began = Instant::now();
    let [mut value, factor] = black_box([3u64, 0x9e37_79b9_7f4a_7c15]);
    for _ in 0..2048 {
        value = (value ^ (value >> 29)).wrapping_mul(factor);
    }
    black_box(value);
    began.elapsed().as_secs_f64()
}

pub(super) struct HostSampler {
    started: Instant,
    times_s: Vec<f64>,
    flush_words: Vec<u64>,
}

impl HostSampler {
    pub fn new() -> Self {
        Self { started: Instant::now(), times_s: Vec::new(), flush_words: Vec::new() }
    }
}

impl Sampler for HostSampler {
    fn traits(&self) -> Traits {
        let timer =
            TimerModel { resolution_s: CYCLE_S, round_depth: 16, ..TimerModel::exact(*TICK_S, ProcessNoise::HOST) };
        Traits::new(Clock::Host, timer, base::DeviceKind::Cpu)
    }

    fn begin(&mut self, _: Option<Duration>) -> Result<()> {
        Ok(())
    }

    fn flush(&mut self, cache: Cache) -> Result<()> {
        if cache == Cache::Warm {
            return Ok(());
        }
        // Not zeros: untouched zero pages are all one page, and would evict nothing.
        let bytes = 2 * Host.info().cache_bytes.unwrap_or(UNKNOWN_CACHE_BYTES);
        self.flush_words.resize(bytes as usize / size_of::<u64>(), 1);
        for word in self.flush_words.iter_mut().step_by(WORDS_A_LINE) {
            let value = black_box(*word);
            if cache == Cache::Dirty {
                *word = value;
            }
        }
        black_box(&self.flush_words);
        Ok(())
    }

    fn start(&mut self, _: bool) -> Result<()> {
        self.started = Instant::now();
        Ok(())
    }

    fn stop(&mut self, _: Vec<Returned>) -> Result<()> {
        let elapsed = self.started.elapsed();
        self.times_s.push(elapsed.as_secs_f64());
        Ok(())
    }

    fn end(&mut self) -> Result<Round> {
        Ok(Round { times_s: std::mem::take(&mut self.times_s), reference_s: Some(reference_s()), ..Round::default() })
    }

    fn abandon(&mut self) {
        self.times_s.clear();
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
