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
    stamps: Arc<Stamps>,
    reading: Arc<Reading>,
    offset: usize,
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

fn span_s(from: u64, to: u64, period_ns: f64) -> Result<f64> {
    let ticks = to.checked_sub(from).ok_or_else(|| error!(Driver, "the driver's timestamps run backward"))?;
    Ok(ticks as f64 * period_ns / 1e9)
}

impl Mark for Stamp {
    fn is_reached(&self) -> Result<bool> {
        if self.reading.ticks.get().is_none() {
            self.stamps.advance(true);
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
        let ns = |other: u64| (own.wrapping_sub(other) as i64 as f64 * self.stamps.period_ns).round() as i64;
        Ok(other.downcast::<Self>()?.ticks_now()?.map(ns))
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
        assert!(span_s(1020, 1000, 50.0).unwrap_err().to_string().contains("backward"));
    }
}
