//! The devices, contexts and streams that regions have been on.

use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use base::{DeviceInfo, Result, bail};
use device::api::{Calibration, Mark, QueueId, Timebase, TracerKind};
use device::{Host, Target};
use rustc_hash::FxHashMap;

const MAX_CONTEXTS: usize = 64;
/// Later streams are timed like any other, but have no number and no place on the timeline.
pub(super) const MAX_STREAMS: usize = 1024;

pub(super) const HOST: usize = 0;
/// The device of a queue that could not say which it feeds.
pub(super) const UNKNOWN: usize = 1;

/// Where a device's region runs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub device: usize,
    pub context: usize,
    pub stream: Option<u32>,
    pub span_cost_ns: f64,
    /// Whether a tracer times its work, so that it gets no marks.
    pub is_traced: bool,
}

pub(super) struct Context {
    key: (&'static str, usize),
    pub device: usize,
    pub timebase: Arc<dyn Timebase>,
    /// How many streams it has shown.
    pub streams: AtomicUsize,
    /// The queue that anchors are put on, and the host's time of the latest.
    side: OnceLock<Result<Target>>,
    anchored_ns: AtomicI64,
}

impl Context {
    /// Queues a mark that ties the device's clock to the host's, unless one has been queued since `since_ns`. It returns
    /// the host's time before that too.
    pub fn anchor(&self, since_ns: i64, now_ns: impl Fn() -> i64) -> Option<(Box<dyn Mark>, i64)> {
        let claim = |last_ns| (last_ns < since_ns).then(&now_ns);
        self.anchored_ns.try_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?;
        let (side, queued_ns) = (self.side.get_or_init(|| self.timebase.side_queue()).as_ref().ok()?, now_ns());
        Some((side.queue().mark().ok()?, queued_ns))
    }
}

pub(super) struct Device {
    backend: &'static str,
    timebase: Option<Arc<dyn Timebase>>,
    /// In place of a timebase, the tracer and its number for the device.
    traced: Option<(TracerKind, usize)>,
    names: OnceLock<(String, String)>,
}

impl Device {
    fn new(backend: &'static str, timebase: Option<Arc<dyn Timebase>>) -> Arc<Self> {
        Arc::new(Self { backend, timebase, traced: None, names: OnceLock::new() })
    }

    /// `cuda:0`, and the driver's name for it. Finding them out is slow, so no region does.
    pub fn names(&self) -> &(String, String) {
        let traced = || self.traced.map(|(tracer, index)| (tracer.describe)(index));
        self.names.get_or_init(|| match self.timebase.as_ref().map(|timebase| timebase.describe()).or_else(traced) {
            Some(Ok(info)) => (format!("{}:{}", self.backend, info.index), info.name),
            None if self.backend == DeviceInfo::HOST => (DeviceInfo::HOST.into(), Host.info().name.clone()),
            _ => (self.backend.into(), String::new()),
        })
    }

    pub fn calibration(&self, may_wait: bool) -> Calibration {
        self.timebase.as_ref().map_or(Calibration::Plain, |timebase| timebase.calibration(may_wait))
    }
}

pub(super) struct Places {
    pub devices: Vec<Arc<Device>>,
    pub contexts: Vec<Arc<Context>>,
    streams: FxHashMap<QueueId, u32>,
    pub has_too_many_streams: bool,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            devices: vec![Device::new(DeviceInfo::HOST, None), Device::new("unknown", None)],
            contexts: Vec::new(),
            streams: FxHashMap::default(),
            has_too_many_streams: false,
        }
    }
}

impl Places {
    /// `timebase` is that of the queue `id`. It is kept if its context is new.
    pub fn find(&mut self, timebase: &Arc<dyn Timebase>, id: QueueId, tracer: Option<TracerKind>) -> Result<Place> {
        if let Some(tracer) = tracer.filter(|tracer| tracer.backend == id.backend) {
            let device = self.traced_device(tracer, timebase.device());
            return Ok(Place { device, context: 0, stream: None, span_cost_ns: 0.0, is_traced: true });
        }
        let index = match self.contexts.iter().position(|context| context.key == (id.backend, id.context)) {
            Some(index) => index,
            None => self.add_context(timebase, id)?,
        };
        let (context, known) = (self.contexts[index].clone(), self.streams.len());
        let (stream, span_cost_ns) = (self.number(id), context.timebase.span_cost_ns());
        context.streams.fetch_add(self.streams.len() - known, Ordering::Relaxed);
        Ok(Place { device: context.device, context: index, stream, span_cost_ns, is_traced: false })
    }

    /// The profile's numbers for a tracer's device and stream.
    pub fn of_traced_work(&mut self, tracer: TracerKind, device: usize, stream: u32) -> (usize, Option<u32>) {
        let id = QueueId { backend: tracer.backend, context: device, queue: stream as usize, thread: None };
        (self.traced_device(tracer, device), self.number(id))
    }

    fn traced_device(&mut self, tracer: TracerKind, index: usize) -> usize {
        let is_same = |device: &Arc<Device>| device.traced.is_some_and(|(_, known)| known == index);
        self.devices.iter().position(is_same).unwrap_or_else(|| {
            let (backend, traced) = (tracer.backend, Some((tracer, index)));
            self.devices.push(Arc::new(Device { backend, timebase: None, traced, names: OnceLock::new() }));
            self.devices.len() - 1
        })
    }

    fn number(&mut self, id: QueueId) -> Option<u32> {
        let next = self.streams.len();
        if next < MAX_STREAMS {
            self.streams.entry(id).or_insert(next as u32);
        }
        let stream = self.streams.get(&id).copied();
        self.has_too_many_streams |= stream.is_none();
        stream
    }

    fn add_context(&mut self, timebase: &Arc<dyn Timebase>, id: QueueId) -> Result<usize> {
        if self.contexts.len() >= MAX_CONTEXTS {
            bail!("the profile had reached its limit of {MAX_CONTEXTS} contexts");
        }
        let is_same = |device: &Arc<Device>| {
            device.backend == id.backend
                && device.timebase.as_ref().is_some_and(|known| known.device() == timebase.device())
        };
        let device = self.devices.iter().position(is_same).unwrap_or_else(|| {
            self.devices.push(Device::new(id.backend, Some(timebase.clone())));
            self.devices.len() - 1
        });
        let key = (id.backend, id.context);
        self.contexts.push(Arc::new(Context {
            key,
            device,
            timebase: timebase.clone(),
            streams: AtomicUsize::new(0),
            side: OnceLock::new(),
            anchored_ns: AtomicI64::new(i64::MIN),
        }));
        Ok(self.contexts.len() - 1)
    }
}
