//! What is kept for each device, and which of them an encoder is taken to be of.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use base::{DeviceInfo, Result, bail, lock};

use super::calibration::Calibration;
use super::link::Link;
use super::stamps::Stamps;
use super::tools::Tools;
use super::{NAME, discover};
use crate::api::QueueId;

pub(super) struct Gpu {
    pub link: Arc<Link>,
    info: OnceLock<DeviceInfo>,
    /// An error if the device has no timestamps.
    pub stamps: Result<Arc<Stamps>>,
    pub is_metal: bool,
    tools: OnceLock<Tools>,
    pub calibration: OnceLock<Result<Calibration>>,
    pub flusher: OnceLock<super::flush::Flusher>,
}

static LIVE: Mutex<Vec<Weak<Gpu>>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: RefCell<Weak<Gpu>> = const { RefCell::new(Weak::new()) };
}

impl Gpu {
    pub fn new(link: Link) -> Arc<Self> {
        let link = Arc::new(link);
        let gpu = Arc::new(Self {
            stamps: Stamps::new(link.clone()).map(Arc::new),
            is_metal: link.device.adapter_info().backend == super::wgpu::Backend::Metal,
            link,
            info: OnceLock::new(),
            tools: OnceLock::new(),
            calibration: OnceLock::new(),
            flusher: OnceLock::new(),
        });
        let mut live = lock(&LIVE);
        live.retain(|other| other.strong_count() > 0);
        live.push(Arc::downgrade(&gpu));
        gpu
    }

    /// Finding them lists the adapters, so no region does.
    pub fn info(&self) -> &DeviceInfo {
        self.info.get_or_init(|| discover::of_device(&self.link.device))
    }

    pub fn id(&self) -> QueueId {
        QueueId { backend: NAME, context: std::ptr::from_ref(self).addr(), queue: 0, thread: None }
    }

    pub fn stamps(&self) -> Result<&Arc<Stamps>> {
        self.stamps.as_ref().map_err(Clone::clone)
    }

    /// The timestamps, for a span that is not one pass's own. Metal orders two passes only by a buffer that they share,
    /// and ours share none with the work.
    pub fn ordered_stamps(&self) -> Result<&Arc<Stamps>> {
        if self.is_metal {
            bail!("on Metal only a pass can be timed on the device: use `PassRegion` or `around_pass`");
        }
        self.stamps()
    }

    pub fn tools(&self) -> Result<&Tools> {
        get_or_make(&self.tools, || Tools::new(&self.link))
    }

    /// The first call waits for the device.
    pub fn calibrated(&self) -> Result<Calibration> {
        let (stamps, tools) = (self.stamps()?, self.tools()?);
        self.calibration.get_or_init(|| Calibration::measure(&self.link, stamps, tools, self.info().kind)).clone()
    }

    pub fn with_id(id: QueueId) -> Option<Arc<Self>> {
        lock(&LIVE).iter().filter_map(Weak::upgrade).find(|gpu| gpu.id() == id)
    }

    /// Makes `gpu` the device of this thread's encoders. Returns the one that was.
    pub fn make_current(gpu: Weak<Self>) -> Weak<Self> {
        CURRENT.try_with(|current| current.replace(gpu)).unwrap_or_default()
    }

    /// An encoder does not tell its device, and a timestamp of another's would spoil it. So there is no guessing.
    pub fn current() -> Result<Arc<Self>> {
        if let Ok(Some(gpu)) = CURRENT.try_with(|current| current.borrow().upgrade()) {
            return Ok(gpu);
        }
        let live = lock(&LIVE);
        let mut live = live.iter().filter_map(Weak::upgrade);
        match (live.next(), live.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => bail!("the encoder's device is not known: call `Wgpu::adopt`, and keep what it returns"),
            _ => bail!("there are several wgpu devices: call `make_current` on the encoder's, on this thread"),
        }
    }
}

/// A failure, such as too little memory, is not kept.
pub(super) fn get_or_make<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(kept) => Ok(kept),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
