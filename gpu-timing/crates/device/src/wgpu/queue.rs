//! A device's queue as a target. Each timestamp on it is a submission of its own.

use std::sync::Arc;
use std::time::Instant;

use base::{DeviceInfo, Result, error};

use super::gpu::Gpu;
use super::marks::Stamp;
use crate::api::{Calibration, Mark, Queue, QueueId, Target, Timebase, callbacks};

pub(super) struct OnQueue(pub Arc<Gpu>);

impl Queue for OnQueue {
    fn id(&self) -> QueueId {
        self.0.id()
    }

    fn check_marks(&self) -> Result<()> {
        self.0.ordered_stamps().map(drop)
    }

    fn prepare_marks(&self) -> Result<()> {
        self.0.calibrated().map(drop)
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        let link = &self.0.link;
        // Regions have been refused by now. A test, and a timer on Metal, is timed by the host's clock.
        let Ok(stamps) = self.0.ordered_stamps() else { return link.wait().map(|()| Box::new(Instant::now()) as _) };
        let mut encoder = link.encoder();
        let stamp = Stamp::write(stamps, &mut encoder)?.of_own_encoder();
        let (kept, submitted) = (link.clone(), stamp.clone());
        callbacks::when_free(move || submitted.follows(kept.submit_aside(encoder.finish())));
        link.check().map(|()| Box::new(stamp) as _)
    }

    fn extra_span_cost_ns(&self) -> f64 {
        100_000.0
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::api::Timebase>> {
        Ok(Box::new(Self(self.0.clone())))
    }

    fn device(&self) -> Result<base::DeviceInfo> {
        Ok(self.0.info().clone())
    }

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn crate::api::Sampler + '_>> {
        Ok(Box::new(super::sampler::WgpuSampler::new(&self.0)?))
    }
}

impl Timebase for OnQueue {
    fn device(&self) -> usize {
        self.0.id().context
    }

    fn describe(&self) -> Result<DeviceInfo> {
        Ok(self.0.info().clone())
    }

    fn span_cost_ns(&self) -> f64 {
        // Without timestamps in encoders, each is a pass.
        let is_cheap = self.0.link.device.features().contains(super::wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS);
        if is_cheap { 10_000.0 } else { 40_000.0 }
    }

    /// A submission of ours would run the application's callbacks where it does not expect them.
    fn side_queue(&self) -> Result<Target> {
        Err(error!("wgpu has one queue for a device"))
    }

    fn take_anchor(&self) -> Option<(Box<dyn Mark>, Instant)> {
        let stamps = self.0.stamps().ok()?;
        let (reading, queued) = stamps.take_anchor()?;
        Some((Box::new(Stamp { stamps: stamps.clone(), reading, offset: 0 }), queued))
    }

    fn calibration(&self, may_wait: bool) -> Calibration {
        match if may_wait { Some(self.0.calibrated()) } else { self.0.calibration.get().cloned() } {
            Some(Ok(known)) => Calibration::Overhead(known.region_overhead_s * 1e9),
            Some(Err(reason)) => Calibration::Wrong(reason),
            None => Calibration::Doubtful(error!(
                "spans include their timestamps' overhead of a few microseconds: it is measured when the profile \
                     finishes"
            )),
        }
    }
}
