//! Fails a state whose work, or part of it, ran outside the timed stream or queue. Its time would be too short.

use std::time::Duration;

use base::{Outcome, bail};
use device::api::{Clock, Strays};
use results::{DoubtKind, median};

use super::{Session, fitting};
use crate::round::{self, Route};
use crate::work::{Advice, Calls};

impl Session<'_, '_> {
    pub(super) fn check_target(&mut self) -> Outcome {
        let Advice { name_the_stream, join_the_streams } = self.work.advice();
        let strays = self.find_strays()?;
        if self.is_nothing()? {
            match (self.clock, strays) {
                (Clock::Commands, _) => bail!(
                    "no work reached the timed queue, or too little for markers to show: {name_the_stream}, and return \
                     its event"
                ),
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

    fn find_strays(&mut self) -> Outcome<Strays> {
        let (call_s, is_gated) = (self.found.cold.median_s, self.shape().gated);
        // Several calls leave more work on other streams than one does, which makes it easier to detect.
        let can_repeat = self.work.can_batch() && is_gated;
        let calls = if can_repeat { fitting(200e-6 / call_s, self.cold.most_queued.min(4)) } else { 1 };
        // Hold the gate long enough to detect work on other streams that is as long as the timed work. Anything longer
        // is detected because it finishes after the timed stream.
        let deadline = self.cold.series.deadline(&self.rig, calls) + Duration::from_secs_f64(call_s * calls as f64);
        let Some(search) = self.rig.sampler.stray_search() else { return Ok(Strays::None) };
        let strays = search.find_strays(&mut Calls(self.work, calls), is_gated.then_some(deadline));
        strays.inspect_err(|_| self.rig.sampler.abandon())
    }

    /// Whether the cold samples are as short as samples with no work in them.
    fn is_nothing(&mut self) -> Outcome<bool> {
        let (cold, shape, surely_work_s) = (&self.found.cold, self.shape(), self.rig.traits.surely_work_s);
        let raw_s = median(&self.cold.series.taken.raw_s());
        let is_suspect = match self.clock {
            _ if surely_work_s == 0.0 || matches!(shape.route, Some(Route::Copy(_))) => false,
            Clock::Traced => false,
            Clock::Commands if shape.has_commands => false,
            // A corrected time above that of an empty kernel needs no second look.
            Clock::Events if cold.overhead_s > 0.0 => {
                cold.median_s < round::launches(self.rig.sampler)?.empty_kernel_s()?
            }
            _ => raw_s < surely_work_s,
        };
        Ok(is_suspect && self.overheads.is_nothing(&mut self.rig, &self.cold.series, raw_s)?)
    }
}
