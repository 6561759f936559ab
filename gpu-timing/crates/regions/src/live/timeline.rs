//! Puts one context's spans on a common clock, and ties that clock to the host's.
//!
//! A driver gives only the time between two marks, and CUDA gives it as an `f32`, whose step is 250 µs after an hour.
//! So each mark is measured from a recent one. A device's clock also drifts from the host's, so for a trace an anchor
//! is queued on a private queue now and then, at a known time of the host's.

use std::collections::VecDeque;
use std::sync::Arc;

use device::api::Mark;

use super::overlap::Overlaps;
use super::places::Context;
use super::session::Session;

/// Within this, an `f32` of milliseconds has a step of 8 ns.
pub(super) const NEAR_NS: i64 = 100_000_000;
const MAX_ANCHORS: usize = 1024;
/// More than two crystals drift apart.
const MAX_DRIFT: f64 = 1e-4;

/// A span on the device's clock.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub start_ns: i64,
    pub length_ns: i64,
    /// The end of a span so long that the two clocks may drift apart within it.
    far_end_ns: Option<i64>,
}

pub(super) struct Timeline {
    pub context: Arc<Context>,
    pub overlaps: Overlaps,
    /// A mark that has been reached, and its time on the device's clock.
    reference: Option<(Box<dyn Mark>, i64)>,
    /// Each with the host's time before it was queued.
    queued_anchors: VecDeque<(Box<dyn Mark>, i64)>,
    /// From a time on the device's clock onwards, what to add to get the host's.
    offsets: VecDeque<(i64, i64)>,
}

impl Timeline {
    pub fn new(context: Arc<Context>) -> Self {
        let (overlaps, reference, queued_anchors, offsets) = Default::default();
        Self { context, overlaps, reference, queued_anchors, offsets }
    }

    /// Without anchors, spans are still placed after the calls that queued them.
    pub fn add_anchor(&mut self, mark: Box<dyn Mark>, queued_ns: i64) {
        if self.queued_anchors.len() < MAX_ANCHORS {
            let at = self.queued_anchors.partition_point(|&(_, earlier_ns)| earlier_ns < queued_ns);
            self.queued_anchors.insert(at, (mark, queued_ns));
        }
    }

    pub fn wait(&self) {
        let _ = self.queued_anchors.back().map(|(mark, _)| mark.wait());
    }

    /// Places a finished span of `ns`, and returns the marks that it has no more use for.
    pub fn place(
        &mut self,
        start: Box<dyn Mark>,
        stop: Box<dyn Mark>,
        ns: u64,
        session: &Session,
    ) -> (Option<Placed>, [Option<Box<dyn Mark>>; 2]) {
        if let Some((mark, queued)) = self.context.timebase.take_anchor() {
            self.add_anchor(mark, session.ns_at(queued));
        }
        self.read_anchors();
        let (start_ns, start) = self.device_ns(start);
        let Some(start_ns) = start_ns else { return (None, [start, Some(stop)]) };
        let length_ns = ns as i64;
        let (far_end_ns, stop) = if length_ns > NEAR_NS { self.device_ns(stop) } else { (None, Some(stop)) };
        (Some(Placed { start_ns, length_ns, far_end_ns }), [start, stop])
    }

    /// The host's times for the ends of a span that was queued at `queued_ns`.
    pub fn on_host_clock(&mut self, span: Placed, queued_ns: i64) -> [i64; 2] {
        let from_ns = self.host_ns(span.start_ns, queued_ns);
        [from_ns, span.far_end_ns.map_or(from_ns + span.length_ns, |end_ns| self.host_ns(end_ns, from_ns))]
    }

    /// The time of a mark that has been reached. It keeps the mark as its reference if the last one is far from it.
    fn device_ns(&mut self, mark: Box<dyn Mark>) -> (Option<i64>, Option<Box<dyn Mark>>) {
        let ns = match &self.reference {
            None => 0,
            Some((reference, reference_ns)) => match mark.ns_after(&**reference) {
                Ok(Some(after_ns)) if after_ns.abs() < NEAR_NS => return (Some(reference_ns + after_ns), Some(mark)),
                Ok(Some(after_ns)) => reference_ns + after_ns,
                _ => return (None, Some(mark)),
            },
        };
        (Some(ns), self.reference.replace((mark, ns)).map(|(old, _)| old))
    }

    fn read_anchors(&mut self) {
        while let Some((mark, queued_ns)) =
            self.queued_anchors.pop_front_if(|(mark, _)| mark.ns_after(&**mark) != Ok(None))
        {
            let (Some(device_ns), _) = self.device_ns(mark) else { continue };
            // An anchor can only be late, as when its queue shares the hardware with a busy one.
            let drifted = |&(since_ns, offset_ns): &(i64, i64)| {
                offset_ns - ((device_ns - since_ns).abs() as f64 * MAX_DRIFT) as i64
            };
            let offset_ns = self.offsets.back().map(drifted).unwrap_or(i64::MIN).max(queued_ns - device_ns);
            if self.offsets.len() >= MAX_ANCHORS {
                self.offsets.pop_front();
            }
            self.offsets.push_back((device_ns, offset_ns));
        }
    }

    /// The host's time for a time on the device, which is known to be no sooner than `earliest_ns`.
    fn host_ns(&mut self, device_ns: i64, earliest_ns: i64) -> i64 {
        if self.offsets.is_empty() {
            self.offsets.push_back((device_ns, i64::MIN));
        }
        let index = self.offsets.partition_point(|&(since_ns, _)| since_ns <= device_ns).saturating_sub(1);
        let (_, offset_ns) = &mut self.offsets[index];
        *offset_ns = (*offset_ns).max(earliest_ns - device_ns);
        device_ns + *offset_ns
    }
}
