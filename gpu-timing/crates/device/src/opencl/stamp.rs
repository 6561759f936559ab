//! Timestamps on a queue, as the check of their device says to read them.

use std::time::Duration;

use base::Result;
use opencl3::event::Event;

use super::check::Check;
use super::event::{self, between, is_finished, raw_end, stamp, wait};
use super::marks::Kind;
use crate::api::Mark;

/// A mark for a timer or a region. It can be read once its device has been checked, and after its queue has gone.
pub struct Stamp {
    pub event: Event,
    pub kind: Kind,
    pub check: &'static Check,
}

impl Mark for Stamp {
    fn is_reached(&self) -> Result<bool> {
        Ok(is_finished(&self.event)? && self.check.verdict_to_read_by().is_some())
    }

    fn wait(&self) -> Result<()> {
        event::wait(&self.event)?;
        self.check.wait();
        Ok(())
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        let end_ns = |mark: &Self| Result::<_>::Ok(mark.check.wait().scale_of(mark.kind)?.ns(raw_end(&mark.event)?));
        between(end_ns(earlier.downcast()?)?, end_ns(self)?)
    }

    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        // This `wait` does not block: both marks are on one device, and a mark is reached only after that device's
        // check.
        let end_ns = |mark: &Self| {
            Result::<_>::Ok(self.check.wait().scale_of(mark.kind)?.ns(stamp(mark.event.profiling_command_end())?))
        };
        self.is_reached()?.then(|| Ok(end_ns(self)?.wrapping_sub(end_ns(other.downcast()?)?) as i64)).transpose()
    }
}

/// A sampler's mark, whose device has been checked already.
impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        is_finished(self)
    }

    fn wait(&self) -> Result<()> {
        wait(self)
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        let verdict = Check::of_command(self)?.wait();
        let scale = verdict.scale_of(verdict.kind()?)?;
        between(scale.ns(raw_end(earlier.downcast()?)?), scale.ns(raw_end(self)?))
    }
}
