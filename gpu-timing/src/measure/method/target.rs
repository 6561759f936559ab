//! Fails a state whose work, or part of it, ran outside the timed stream or queue. Its time would be too short.

use std::time::Duration;

use super::{Session, fitting};
use crate::device::DeviceKind;
use crate::device::abilities::Strays;
use crate::device::sampler::Clock;
use crate::error::{Outcome, bail};
use crate::measure::calibration;
use crate::measure::round::{self, Route};
use crate::measure::series::Series;
use crate::measure::work::Calls;
use crate::results::{DoubtKind, Times};

/// A sample this long surely contains work: no timer's overhead comes near it.
const SURELY_WORK_S: f64 = 500e-6;

const USE_THE_TIMED_STREAM: &str = cfg_select! {
    feature = "__python" => "launch it on the current stream, or name its stream with `on=`. For the CPU, that is `Host`",
    _ => "put it on the device's own stream or queue, or call `bench.on(&stream)` first",
};

/// Work that is all on another stream can also end here, since it may delay the timed stream's events.
const JOIN_THE_STREAMS: &str = cfg_select! {
    feature = "__python" => "make that stream wait for the timed one first, and the timed one wait for it last. \
                             If all of the work runs there, name that stream with `on=`",
    _ => "make that stream wait for the timed one first (`fork`), and the timed one wait for it last (`join`). \
          If all of the work runs there, call `bench.on(&stream)` first",
};

impl Session<'_> {
    pub(super) fn check_target(&mut self, cold: &Times) -> Outcome {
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
                        "no work reached the timed queue, or too little for markers to show: {USE_THE_TIMED_STREAM}, and return its event"
                    )
                }
                (_, Strays::None) => {
                    bail!("no work reached the timed stream, so it may have gone to another: {USE_THE_TIMED_STREAM}")
                }
                _ => bail!("no work reached the timed stream, and some went to another stream: {USE_THE_TIMED_STREAM}"),
            }
        }
        match strays {
            Strays::None => {}
            Strays::Awaited => self.doubt(DoubtKind::WaitsForAnotherStream),
            Strays::Running => {
                bail!("part of the work runs on another stream, outside the timed span: {JOIN_THE_STREAMS}")
            }
        }
        Ok(())
    }
}
