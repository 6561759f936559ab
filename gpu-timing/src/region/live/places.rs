//! The devices, contexts and streams that regions have been on.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::timeline::Timeline;
use crate::device::timebase::{Calibration, Timebase};
use crate::device::{Host, Queue, QueueId, Sealed};
use crate::error::{Result, bail, lock};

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
}

pub(super) struct Context {
    key: (&'static str, usize),
    pub device: usize,
    pub timebase: Arc<dyn Timebase>,
    /// How many streams it has shown.
    pub streams: AtomicUsize,
    pub timeline: Mutex<Timeline>,
}

pub(super) struct Device {
    backend: &'static str,
    timebase: Option<Arc<dyn Timebase>>,
    names: OnceLock<(String, String)>,
}

impl Device {
    fn new(backend: &'static str, timebase: Option<Arc<dyn Timebase>>) -> Arc<Self> {
        Arc::new(Self { backend, timebase, names: OnceLock::new() })
    }

    /// `cuda:0`, and the driver's name for it. Finding them out is slow, so no region does.
    pub fn names(&self) -> &(String, String) {
        self.names.get_or_init(|| match self.timebase.as_ref().map(|timebase| timebase.describe()) {
            Some(Ok(info)) => (format!("{}:{}", self.backend, info.index), info.name),
            None if self.backend == Host::NAME => (Host::NAME.into(), Host.info().name.clone()),
            _ => (self.backend.into(), String::new()),
        })
    }

    pub fn calibration(&self, may_wait: bool) -> Calibration {
        self.timebase.as_ref().map_or(Calibration::Plain, |timebase| timebase.calibration(may_wait))
    }
}

pub(super) struct Places {
    pub devices: Vec<Arc<Device>>,
    contexts: Vec<Arc<Context>>,
    streams: FxHashMap<QueueId, u32>,
    pub has_too_many_streams: bool,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            devices: vec![Device::new(Host::NAME, None), Device::new("unknown", None)],
            contexts: Vec::new(),
            streams: FxHashMap::default(),
            has_too_many_streams: false,
        }
    }
}

impl Places {
    pub fn find(places: &Mutex<Self>, queue: &dyn Queue, id: QueueId) -> Result<Place> {
        let mut this = lock(places);
        let index = match this.contexts.iter().position(|context| context.key == (id.backend, id.context)) {
            Some(index) => index,
            None => this.add_context(queue, id)?,
        };
        let (context, next) = (this.contexts[index].clone(), this.streams.len());
        let is_new = next < MAX_STREAMS && !this.streams.contains_key(&id);
        if is_new {
            this.streams.insert(id, next as u32);
        }
        let stream = this.streams.get(&id).copied();
        this.has_too_many_streams |= stream.is_none();
        context.streams.fetch_add(usize::from(is_new), Ordering::Relaxed);
        Ok(Place { device: context.device, context: index, stream, span_cost_ns: context.timebase.span_cost_ns() })
    }

    fn add_context(&mut self, queue: &dyn Queue, id: QueueId) -> Result<usize> {
        if self.contexts.len() >= MAX_CONTEXTS {
            bail!("the profile had reached its limit of {MAX_CONTEXTS} contexts");
        }
        let timebase: Arc<dyn Timebase> = queue.timebase()?.into();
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
            timebase,
            streams: AtomicUsize::new(0),
            timeline: Mutex::default(),
        }));
        Ok(self.contexts.len() - 1)
    }

    pub fn device(&self, index: usize) -> Arc<Device> {
        self.devices[index].clone()
    }

    /// `None` once the profile has finished.
    pub fn context(&self, index: usize) -> Option<Arc<Context>> {
        self.contexts.get(index).cloned()
    }

    pub fn contexts(&self) -> Vec<Arc<Context>> {
        self.contexts.clone()
    }
}
