//! A device with a virtual clock, whose spans are known exactly.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base::{DeviceInfo, Result, bail, lock};
use device::Target;
use device::api::{Calibration, Mark, Queue, QueueId, Timebase};

#[derive(Default)]
pub(in crate::live) struct Device {
    /// While it is set, no mark is reached.
    pub is_held: AtomicBool,
    pub marks_made: AtomicUsize,
    pub calibrations_asked: AtomicUsize,
    pub calibration: Mutex<Option<Calibration>>,
}

/// Work on it takes no real time: it only moves `now_ns`.
#[derive(Clone)]
pub(in crate::live) struct Stream {
    pub device: Arc<Device>,
    now_ns: Arc<AtomicI64>,
}

impl Stream {
    pub fn new(device: &Arc<Device>) -> Self {
        Self { device: device.clone(), now_ns: Arc::default() }
    }

    pub fn run(&self, ns: i64) {
        self.now_ns.fetch_add(ns, Relaxed);
    }

    pub fn target(&self) -> Option<Target> {
        Some(Target::new(self.clone()))
    }
}

struct Stamp(Arc<Device>, i64);

impl Queue for Stream {
    fn id(&self) -> QueueId {
        let (context, queue) = (Arc::as_ptr(&self.device).addr(), Arc::as_ptr(&self.now_ns).addr());
        QueueId { backend: "simulated", context, queue, thread: None }
    }

    fn check_marks(&self) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        self.stamp(None)
    }

    fn stamp(&self, spare: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        self.device.marks_made.fetch_add(usize::from(spare.is_none()), Relaxed);
        Ok(Box::new(Stamp(self.device.clone(), self.now_ns.load(Relaxed))))
    }

    fn timebase(&self) -> Result<Box<dyn Timebase>> {
        Ok(Box::new(self.clone()))
    }

    fn device(&self) -> Result<DeviceInfo> {
        self.describe()
    }
}

impl Mark for Stamp {
    fn is_reached(&self) -> Result<bool> {
        Ok(!self.0.is_held.load(Relaxed))
    }

    fn wait(&self) -> Result<()> {
        self.0.is_held.store(false, Relaxed);
        Ok(())
    }

    fn since(&self, _: &dyn Mark) -> Result<Duration> {
        bail!("regions do not call this")
    }

    /// Through an `f32` of milliseconds, as on CUDA.
    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        let milliseconds = ((self.1 - other.downcast::<Self>()?.1) as f64 / 1e6) as f32;
        Ok(self.is_reached()?.then(|| (f64::from(milliseconds) * 1e6).round() as i64))
    }

    fn is_reusable(&self) -> bool {
        true
    }
}

impl Timebase for Stream {
    fn device(&self) -> usize {
        Arc::as_ptr(&self.device).addr()
    }

    fn describe(&self) -> Result<DeviceInfo> {
        Ok(DeviceInfo::default())
    }

    fn span_cost_ns(&self) -> f64 {
        5_000.0
    }

    fn side_queue(&self) -> Result<Target> {
        bail!("this device has no anchors")
    }

    fn calibration(&self, _: bool) -> Calibration {
        self.device.calibrations_asked.fetch_add(1, Relaxed);
        lock(&self.device.calibration).clone().unwrap_or(Calibration::Plain)
    }
}
