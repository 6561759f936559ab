//! [`Timer`] in an encoder, and for a pass.

use base::Error;

use super::recorder::{self, Span};
use super::wgpu;
use crate::timer::Timer;

/// The timestamps of one pass, for its descriptor's `timestamp_writes`.
#[derive(Debug)]
pub struct PassTimestamps(#[doc(hidden)] pub Option<(wgpu::QuerySet, u32)>);

impl PassTimestamps {
    /// For a compute pass.
    #[must_use]
    pub fn compute(&self) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.0.as_ref().map(|(query_set, first)| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(*first),
            end_of_pass_write_index: Some(first + 1),
        })
    }

    /// For a render pass.
    #[must_use]
    pub fn render(&self) -> Option<wgpu::RenderPassTimestampWrites<'_>> {
        let wgpu::ComputePassTimestampWrites { query_set, beginning_of_pass_write_index, end_of_pass_write_index } =
            self.compute()?;
        Some(wgpu::RenderPassTimestampWrites { query_set, beginning_of_pass_write_index, end_of_pass_write_index })
    }
}

/// A [`Timer`] that was made for a [`Wgpu`](super::Wgpu), inside an encoder of that device. It is sealed.
///
/// Submit the encoder before reading the timer. [`Timer::elapsed`] waits for all that has been submitted.
#[allow(private_bounds)]
pub trait TimerExt: Sealed {
    /// Starts after the commands that `encoder` has so far. Forgets any earlier start and stop.
    ///
    /// # Errors
    /// If the timer is not for a device of this version of wgpu.
    fn start_in(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<(), Error>;

    /// Stops after the commands that `encoder` has so far. It need not be the encoder that the start is in.
    ///
    /// # Errors
    /// As for [`start_in`](TimerExt::start_in), and if the timer has not started.
    fn stop_in(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<(), Error>;

    /// Starts and stops with the pass of `encoder` that is given these timestamps.
    ///
    /// # Errors
    /// As for [`start_in`](TimerExt::start_in).
    fn around_pass(&mut self, encoder: &wgpu::CommandEncoder) -> Result<PassTimestamps, Error>;
}

trait Sealed {}

impl Sealed for Timer {}

impl TimerExt for Timer {
    fn start_in(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<(), Error> {
        self.start_by(|target| Ok(Box::new(recorder::stamp(target, encoder)?)))
    }

    fn stop_in(&mut self, encoder: &mut wgpu::CommandEncoder) -> Result<(), Error> {
        self.stop_by(|target| Ok(Box::new(recorder::stamp(target, encoder)?)))
    }

    fn around_pass(&mut self, encoder: &wgpu::CommandEncoder) -> Result<PassTimestamps, Error> {
        let span = Span::on(self.target())?;
        let [start, stop] = span.marks();
        self.start_by(|_| Ok(Box::new(start)))?;
        self.stop_by(|_| Ok(Box::new(stop)))?;
        Ok(PassTimestamps(Some(span.leave_to_pass(encoder))))
    }
}
