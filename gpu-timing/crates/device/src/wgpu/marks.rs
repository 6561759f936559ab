//! One timestamp, as timers, regions and samples hold it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use base::{Result, error};

use super::pool::{Places, Reading};
use super::stamps::Stamps;
use super::wgpu;
use crate::api::Mark;

#[derive(Clone)]
pub struct Stamp {
    pub(super) stamps: Arc<Stamps>,
    pub(super) reading: Arc<Reading>,
    pub(super) offset: usize,
}

impl Stamp {
    pub(super) fn at(stamps: &Arc<Stamps>, places: &Places, offset: usize) -> Self {
        Self { stamps: stamps.clone(), reading: places.reading.clone(), offset }
    }

    /// Records a timestamp by itself.
    pub(super) fn write(stamps: &Arc<Stamps>, encoder: &mut wgpu::CommandEncoder) -> Result<Self> {
        let places = stamps.take(1)?;
        let stamp = Self::at(stamps, &places, 0);
        stamps.write(encoder, &places, 0);
        stamps.read_after(encoder, places);
        Ok(stamp)
    }

    /// Says that its encoder is ours, and is submitted before any wait for it.
    pub(super) fn of_own_encoder(self) -> Self {
        self.reading.is_submitted.store(true, Ordering::Relaxed);
        self
    }

    /// Notes the number that its own submission was given.
    pub(super) fn follows(&self, number: u64) {
        let _ = self.reading.follows.set(number);
    }

    fn ticks_now(&self) -> Result<Option<u64>> {
        if self.reading.ticks.get().is_none() {
            self.stamps.receive();
        }
        self.reading.ticks.get().cloned().map(|ticks| Ok(ticks?[self.offset])).transpose()
    }

    fn ticks(&self) -> Result<u64> {
        Ok(self.stamps.wait_for(&self.reading)?[self.offset])
    }

    /// It waits for both.
    pub(super) fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        span_s(earlier.ticks()?, self.ticks()?, self.stamps.period_ns)
    }
}

/// Vulkan's timestamps may have as few as 36 bits, and wgpu does not say how many. So the shorter way round is taken, in
/// a counter that is just wide enough for both.
fn ticks_between(from: u64, to: u64) -> i64 {
    let unused = (from | to).leading_zeros().min(64 - 36);
    // A wider counter that began at zero has not wrapped, so only a step from its very end to its start counts.
    let (plain, wrapped) = (to.wrapping_sub(from) as i64, (to.wrapping_sub(from) << unused) as i64 >> unused);
    if wrapped.unsigned_abs() < 1 << 32 { wrapped } else { plain }
}

fn span_s(from: u64, to: u64, period_ns: f64) -> Result<f64> {
    let ticks =
        u64::try_from(ticks_between(from, to)).map_err(|_| error!(Driver, "the driver's timestamps run backward"))?;
    Ok(ticks as f64 * period_ns / 1e9)
}

impl Mark for Stamp {
    fn is_reached(&self) -> Result<bool> {
        if self.reading.ticks.get().is_none() {
            self.stamps.ask();
        }
        Ok(self.ticks_now()?.is_some())
    }

    fn wait(&self) -> Result<()> {
        self.ticks().map(drop)
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        Ok(Duration::from_secs_f64(self.seconds_since(earlier.downcast()?)?))
    }

    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        let Some(own) = self.ticks_now()? else {
            // It must not keep the spans behind it from being read.
            return self.stamps.missing(&self.reading).map_or(Ok(None), Err);
        };
        let ns = |other: u64| (ticks_between(other, own) as f64 * self.stamps.period_ns).round() as i64;
        Ok(other.downcast::<Self>()?.ticks_now()?.map(ns))
    }

    /// Only a poll would tell. One that has been submitted may be, and one in an encoder that is being recorded is not.
    fn is_behind(&self) -> bool {
        self.reading.is_submitted.load(Ordering::Relaxed)
    }

    fn check_span(&self, start: &dyn Mark) -> Result<()> {
        match self.reading.follows.get() {
            Some(own) if start.downcast::<Self>()?.reading.follows.get() == Some(own) => Err(error!(
                "nothing was submitted in them: if a library submits for you, flush it before the region ends"
            )),
            _ => Ok(()),
        }
    }

    fn ticks_if_unordered(&self) -> Option<u64> {
        Some(self.reading.ticks.get()?.as_ref().ok()?[self.offset])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_scaled_by_their_period_and_never_run_backward() {
        assert_eq!(span_s(1000, 1020, 50.0), Ok(1e-6));
        assert_eq!(span_s((1 << 36) - 5, 15, 50.0), Ok(1e-6), "they wrap");
        assert_eq!(ticks_between((1 << 40) - 5, (1 << 40) + 15), 20);
        assert!(span_s(1020, 1000, 50.0).unwrap_err().to_string().contains("backward"));
    }
}
