//! Timestamps in the user's encoders and passes.
//!
//! A region asks its target for a mark when it opens and when it closes, and knows of no encoder. So the target hands out
//! a pair of places, through this thread, to the guard that holds the encoder and writes to them.

use std::cell::Cell;
use std::sync::Arc;

use super::gpu::Gpu;
pub use super::marks::Stamp;
use base::{Result, bail, error};

use super::pool::Places;
use super::queue::OnQueue;
use super::stamps::Stamps;
use super::{NAME, wgpu};
use crate::api::{Mark, Queue, QueueId, Target};

/// The places of a span's two timestamps.
pub struct Span {
    stamps: Arc<Stamps>,
    places: Places,
}

enum Handover {
    Opening(Option<Span>),
    Closing(Stamp),
}

thread_local! {
    static HANDOVER: Cell<Option<Handover>> = const { Cell::new(None) };
}

impl Span {
    /// A span on the device of `target`, for a timer.
    pub fn on(target: &Target) -> Result<Self> {
        Self::new(device_of(target)?.stamps()?)
    }

    fn new(stamps: &Arc<Stamps>) -> Result<Self> {
        Ok(Self { places: stamps.take(2)?, stamps: stamps.clone() })
    }

    /// Gives `open` the target of this thread's encoders. There is a span if the region that it opens is to be timed.
    pub fn opening<T>(is_pass: bool, open: impl FnOnce(Target) -> T) -> (T, Option<Self>) {
        // A callback of the user's can open a region while another is opening or closing.
        let outer = HANDOVER.replace(Some(Handover::Opening(None)));
        let opened = open(Target::new(InEncoder(Gpu::current().map(OnQueue), is_pass)));
        match HANDOVER.replace(outer) {
            Some(Handover::Opening(span)) => (opened, span),
            _ => (opened, None),
        }
    }

    /// `close` must close the region that this is the span of.
    pub fn closing(stop: Stamp, close: impl FnOnce()) {
        let outer = HANDOVER.try_with(|handover| handover.replace(Some(Handover::Closing(stop))));
        close();
        let _ = outer.map(|outer| HANDOVER.set(outer));
    }

    /// The start's mark and the stop's.
    pub fn marks(&self) -> [Stamp; 2] {
        [0, 1].map(|offset| Stamp::at(&self.stamps, &self.places, offset))
    }

    pub fn write_start(&self, encoder: &mut wgpu::CommandEncoder) {
        self.stamps.write(encoder, &self.places, 0);
    }

    pub fn write_stop(self, encoder: &mut wgpu::CommandEncoder) {
        self.stamps.write(encoder, &self.places, 1);
        self.stamps.read_after(encoder, self.places);
    }

    /// Leaves the writing to a pass of `encoder`. Returns the query set, and the index of the start in it.
    pub fn leave_to_pass(self, encoder: &wgpu::CommandEncoder) -> (wgpu::QuerySet, u32) {
        let place = (self.places.set.queries.clone(), self.places.first);
        self.stamps.read_after(encoder, self.places);
        place
    }
}

/// Records one timestamp in an encoder of the device of `target`.
pub(crate) fn stamp(target: &Target, encoder: &mut wgpu::CommandEncoder) -> Result<Stamp> {
    Stamp::write(device_of(target)?.ordered_stamps()?, encoder)
}

fn device_of(target: &Target) -> Result<Arc<Gpu>> {
    Gpu::with_id(target.queue().id()).ok_or_else(|| {
        error!(InvalidInput, "the timer is not on a device of this wgpu: make it with `Timer::new(&gpu)`")
    })
}

/// An encoder of a device, or why that device is not known, and whether the span is one pass of it.
struct InEncoder(Result<OnQueue>, bool);

impl InEncoder {
    fn queue(&self) -> Result<&OnQueue> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

impl Queue for InEncoder {
    fn id(&self) -> QueueId {
        self.queue().map_or(QueueId { backend: NAME, context: 0, queue: 0, thread: None }, Queue::id)
    }

    fn check_marks(&self) -> Result<()> {
        if self.1 { self.queue()?.0.stamps().map(drop) } else { self.queue()?.check_marks() }
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        match HANDOVER.try_with(Cell::take).ok().flatten() {
            Some(Handover::Opening(None)) => {
                let span = Span::new(self.queue()?.0.stamps()?)?;
                let start = Stamp::at(&span.stamps, &span.places, 0);
                HANDOVER.set(Some(Handover::Opening(Some(span))));
                Ok(Box::new(start))
            }
            Some(Handover::Closing(stop)) => Ok(Box::new(stop)),
            _ => bail!("a region on an encoder was held across an `.await`"),
        }
    }

    fn is_inherited(&self) -> bool {
        false
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::api::Timebase>> {
        self.queue()?.timebase()
    }

    fn device(&self) -> Result<base::DeviceInfo> {
        self.queue()?.device()
    }

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn crate::api::Sampler + '_>> {
        self.queue()?.sampler()
    }
}
