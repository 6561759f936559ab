//! Checks the timer's samples against plain loops of the work, and finds out why when the two differ.

use std::time::Duration;

use base::{Cache, DeviceKind, Outcome, make};
use device::api::sampler::Clock;
use results::statistics::Unevenness;
use results::{DoubtKind, Times};

use super::Session;
use crate::evidence::{Evidence, Expected, Plan};
use crate::laps::Stopwatch;
use crate::round::Route;
use crate::stopping::Rule;
use crate::{calibration, contention};

const LAP: Duration = Duration::from_millis(2);
const HURRIED_LAP: Duration = Duration::from_micros(250);
/// The lap for uneven work, long enough to include several of its rare, slow calls.
const UNEVEN_LAP: Duration = Duration::from_millis(50);

/// The sampled times that the plain loop checks. If the work is uneven, they are replaced by means.
pub(super) struct Claim {
    pub cold: Times,
    pub hot: Option<Times>,
}

impl Session<'_> {
    /// Returns the time of a call in a plain loop, for work that can run in one.
    pub(super) fn witness(&mut self, claim: &mut Claim, is_shared: bool) -> Outcome<Option<Times>> {
        let (on_host, kind) = (self.series.sampler.traits().clock == Clock::Host, self.device.kind);
        let patience = match (kind, is_shared) {
            (DeviceKind::Cpu, _) => Duration::ZERO,
            // A submission and its wait take too long to tell from another context's time slice.
            _ if self.series.sampler.submission().is_some() => Duration::ZERO,
            (_, true) => Duration::from_millis(100),
            (_, false) => Duration::from_secs(2),
        };
        let stopwatch = Stopwatch::new(self.series.sampler, patience)?;
        let mut plan = Plan {
            stopwatch,
            kind,
            lap: if self.series.hurried_on.is_some() { HURRIED_LAP } else { LAP },
            batch: self.pace.calls,
            queuing_s: self.pace.queuing.as_secs_f64() / self.pace.calls as f64,
            stepwise: !self.work.can_batch(),
        };
        let mut expected = self.expected(&claim.cold, claim.hot.as_ref());
        let mut evidence = Evidence::gather(&mut self.series, self.work, plan, expected)?;

        if !evidence.agrees() || self.looks_uneven(claim)? {
            let was_always_longer = evidence.always_disagrees();
            let later = self.look_closer(claim)?;
            // A CPU may have become slower since the first samples, so allow for the later ones too.
            let at_most_s = self.expected(&later, None).at_most_s * f64::from(kind == DeviceKind::Cpu);
            expected = self.expected(&claim.cold, claim.hot.as_ref());
            expected.at_most_s = expected.at_most_s.max(at_most_s);
            plan.lap = if claim.cold.by_mean { UNEVEN_LAP } else { LAP };
            evidence = Evidence::gather(&mut self.series, self.work, plan, expected)?;
            if !evidence.agrees() {
                let is_the_works = !on_host && was_always_longer && evidence.always_disagrees();
                self.doubt(if is_the_works { DoubtKind::Unaccounted } else { DoubtKind::Unconfirmed });
            }
        }
        if self.work.has_reset() {
            return Ok(None);
        }
        if plan.stepwise {
            // This loop includes dropping the results, so the samples give no upper bound on its time.
            let (plan, expected) =
                (Plan { stepwise: false, ..plan }, Expected { at_most_s: f64::INFINITY, ..expected });
            evidence = Evidence::gather(&mut self.series, self.work, plan, expected)?;
        }
        if evidence.is_launch_bound()
            && !self.has_doubt(DoubtKind::Unaccounted)
            && !self.has_doubt(DoubtKind::Unconfirmed)
        {
            self.doubt(DoubtKind::LaunchBound);
        }
        let times = evidence.into_times(claim.cold.by_mean);
        // The host's clock sees all of the work, so a timer that reads far more is wrong.
        let quickest_s = claim.hot.as_ref().filter(|hot| hot.calls_per_sample > 1).and_then(|hot| hot.spread);
        if quickest_s.is_some_and(|spread| times.mean_s < spread.min_s / 2.0) && !self.has_doubt(DoubtKind::Unconfirmed)
        {
            self.doubt(DoubtKind::Unconfirmed);
        }
        Ok(Some(times))
    }

    fn expected(&self, cold: &Times, hot: Option<&Times>) -> Expected {
        let (traits, cold_s) = (self.series.sampler.traits(), cold.quoted_s());
        // After a flush the work's writes can stay in the cache. In a loop each call pays for writing them back.
        let whole_cache_s = self
            .device
            .cache_bytes
            .zip(self.device.peak_bytes_per_second)
            .map(|(bytes, peak)| bytes as f64 / peak as f64);
        let write_back_s = match self.shape.cache {
            Cache::Warm => 0.0,
            _ => whole_cache_s.map_or(cold_s, |whole_s| whole_s.min(3.0 * cold_s)),
        };
        let device_s = hot.map_or(f64::INFINITY, Times::quoted_s).min(cold_s + write_back_s) + self.handover_s();
        let margin = if self.device.kind == DeviceKind::Cpu { 1.5 } else { 1.25 };
        // A single command's samples have no gate, so only hot ones show whether such work blocks.
        let is_queued = hot.is_some() || (self.shape.gated && !self.work.has_reset());
        Expected {
            // Without hot samples the gaps between launches are not known. They are less than the overhead.
            call_s: hot.map_or(cold_s + traits.timer.overhead_s, Times::quoted_s),
            at_most_s: margin * device_s,
            is_queued,
        }
    }

    /// How much of a sample may be the wait for another engine.
    fn handover_s(&self) -> f64 {
        match self.shape.route {
            Some(Route::Kernel | Route::Bulky | Route::NoLaunch) => 0.0,
            _ => self.series.sampler.traits().timer.handover_s,
        }
    }

    /// The thresholds above which rare, slow calls make the work uneven, on a quiet machine.
    fn unevenness(&self, times: &Times) -> Unevenness {
        let jitter_s = self.series.sampler.traits().timer.jitter_s() + self.handover_s();
        let share = if self.device.kind == DeviceKind::Cpu { 0.25 } else { 0.1 };
        Unevenness { jitter_s: jitter_s / times.calls_per_sample as f64, share, usual_s: 0.0 }
    }

    /// Like `unevenness`, with the thresholds raised by the delays that the machine is causing just now.
    fn unevenness_here(&mut self, times: &Times) -> Outcome<Unevenness> {
        let quiet = self.unevenness(times);
        let sampler = &mut *self.series.sampler;
        let slowdown = contention::slowdown(sampler, self.device.kind)?;
        let steady_s = calibration::empty_samples_s(sampler, self.shape, self.series.patience)?;
        let usual_s = 2.0 * quiet.excess_s(&steady_s) / times.calls_per_sample as f64;
        Ok(Unevenness { share: (1.0 + quiet.share) * slowdown - 1.0, usual_s, ..quiet })
    }

    fn looks_uneven(&mut self, claim: &Claim) -> Outcome<bool> {
        for times in [&claim.cold].into_iter().chain(&claim.hot) {
            if self.unevenness(times).shows_in(&times.samples_s)
                && self.unevenness_here(times)?.shows_in(&times.samples_s)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes many more cold samples, and returns them. If slow calls keep recurring, `claim` is replaced by mean times.
    fn look_closer(&mut self, claim: &mut Claim) -> Outcome<Times> {
        let (settings, before) = (self.series.settings, self.unevenness_here(&claim.cold)?);
        self.trace(true)?;
        let mut shape = self.shape;
        let cold = self.further_series(&mut shape, |_| Rule::uneven(settings, before))?;
        self.trace(false)?;
        let Some(cold) = cold else { return Ok(claim.cold.clone()) };
        if !(before.recurs_in(&cold.samples_s) && self.unevenness_here(&cold)?.recurs_in(&cold.samples_s)) {
            return Ok(make!(Times { by_mean: false, ..cold }));
        }

        // These notes are about the median, and the mean is now reported instead.
        let outdated = [DoubtKind::Drift, DoubtKind::TwoModes, DoubtKind::NotConverged, DoubtKind::TooShort];
        self.doubts.retain(|doubt| !outdated.contains(&doubt.kind));
        self.doubt(DoubtKind::Uneven);
        if let Some((hot, mut shape)) = claim.hot.take().zip(self.hot_shape(&cold)) {
            self.trace(true)?;
            let again =
                self.further_series(&mut shape, |shape| Rule::mean(settings, cold.count.div_ceil(shape.calls)))?;
            self.trace(false)?;
            claim.hot = again.map(|again| make!(Times { wall_s: again.wall_s + hot.wall_s, ..again }));
        }
        claim.cold = make!(Times { wall_s: cold.wall_s + claim.cold.wall_s, ..cold });
        Ok(claim.cold.clone())
    }
}
