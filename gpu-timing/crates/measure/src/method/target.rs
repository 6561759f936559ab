//! Fails a state whose work, or part of it, ran outside the timed stream or queue. Its time would be too short.

use std::time::Duration;

use base::{DeviceKind, Outcome, bail};
use device::api::abilities::Strays;
use device::api::sampler::Clock;
use results::{DoubtKind, Times};

use super::{Session, fitting};
use crate::calibration;
use crate::round::{self, Route};
use crate::series::Series;
use crate::work::{Advice, Calls};

/// A sample this long surely contains work: no timer's overhead comes near it.
const SURELY_WORK_S: f64 = 500e-6;

impl Session<'_> {
    pub(super) fn check_target(&mut self, cold: &Times) -> Outcome {
        let Advice { name_the_stream, join_the_streams } = self.work.advice();
        let Series { sampler, patience, raw_median_s, .. } = &mut self.series;
        let clock = sampler.traits().clock;
        // Work that submits nothing has been refused already. On a CPU, the test for an empty submission is too noisy.
        let is_checked = sampler.submission().is_some() && self.device.kind == DeviceKind::Cpu;
        if clock == Clock::Host || is_checked || (clock == Clock::Commands && self.shape.has_commands) {
            return Ok(());
        }
        // Several calls leave more work on other streams than one does, which makes it easier to detect.
        let can_repeat = self.work.can_batch() && self.shape.gated;
        let calls = if can_repeat { fitting(200e-6 / cold.median_s, self.most_calls_queued.min(4)) } else { 1 };
        // Hold the gate long enough to detect work on other streams that is as long as the timed work. Anything longer
        // is detected because it finishes after the timed stream.
        let deadline = patience.deadline(calls) + Duration::from_secs_f64(cold.median_s * calls as f64);
        let (work, gate) = (&mut Calls(self.work, calls), self.shape.gated.then_some(deadline));
        let strays = sampler.stray_search().map_or(Ok(Strays::None), |search| search.find_strays(work, gate));
        let strays = strays.inspect_err(|_| sampler.abandon())?;

        let raw_s = *raw_median_s;
        // A corrected time above that of an empty kernel needs no second look.
        let is_corrected = clock == Clock::Events && cold.overhead_s > 0.0;
        let is_suspect = if is_corrected {
            cold.median_s < round::launches(*sampler)?.empty_kernel_s()?
        } else {
            raw_s < SURELY_WORK_S
        };
        let has_copied = matches!(self.shape.route, Some(Route::Copy(_)));
        if is_suspect
            && !has_copied
            && clock != Clock::Traced
            && calibration::is_nothing(*sampler, raw_s, self.shape, *patience)?
        {
            match (clock, strays) {
                (Clock::Commands, _) => {
                    bail!(
                        "no work reached the timed queue, or too little for markers to show: {name_the_stream}, and return its event"
                    )
                }
                (_, Strays::None) => {
                    bail!("no work reached the timed stream, so it may have gone to another: {name_the_stream}")
                }
                _ => bail!("no work reached the timed stream, and some went to another stream: {name_the_stream}"),
            }
        }
        match strays {
            Strays::None => {}
            Strays::Awaited => self.doubt(DoubtKind::WaitsForAnotherStream),
            Strays::Running => {
                bail!("part of the work runs on another stream, outside the timed span: {join_the_streams}")
            }
        }
        Ok(())
    }
}
