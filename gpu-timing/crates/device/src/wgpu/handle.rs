//! The user's handle to a device.

use std::fmt;
use std::sync::{Arc, Mutex};

use base::{DeviceInfo, Result, bail, error, lock};
use litemap::LiteMap;

use super::discover::{CAPABILITIES, FOUND};
use super::gpu::Gpu;
use super::link::Link;
use super::queue::OnQueue;
use super::{ENTRY, wgpu};
use crate::api::{Opened, Programs, Target};

/// The features that timing needs, of those that `adapter` has. Add them to those that you request for a device.
///
/// Of the two, only `TIMESTAMP_QUERY` is necessary. The other makes regions on encoders cheaper.
#[must_use]
pub fn features(adapter: &wgpu::Adapter) -> wgpu::Features {
    adapter.features() & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS)
}

/// A wgpu device with its queue. Clones are cheap and share them.
#[derive(Clone)]
pub struct Wgpu(Arc<Shared>);

struct Shared {
    gpu: Arc<Gpu>,
    /// The facts of its adapter, if we have made the device.
    listed: Option<&'static DeviceInfo>,
    modules: Programs<wgpu::ShaderModule>,
    /// The devices that [`Wgpu::with`] has made, each with what was asked for.
    others: Mutex<Vec<(wgpu::Features, wgpu::Limits, Wgpu)>>,
    is_for_states: std::sync::atomic::AtomicBool,
}

impl Wgpu {
    /// Opens the adapter at `index`, as `gpu-timing devices` lists them. Every call for one index gives the same device,
    /// until that is lost. It has the adapter's limits, timestamps, and the features that are [`Capability`]s.
    ///
    /// [`Capability`]: base::Capability
    ///
    /// # Errors
    /// If there is no such adapter, or it gives no device.
    pub fn open(index: usize) -> Result<Self> {
        static OPEN: Mutex<LiteMap<usize, Wgpu>> = Mutex::new(LiteMap::new());
        let (mut open, (adapters, found)) = (lock(&OPEN), &*FOUND);
        if let Some(known) = open.get(&index).filter(|known| !known.link().is_lost()) {
            return Ok(known.clone());
        }
        let Some(adapter) = adapters.get(index) else {
            match found.problems.first().filter(|_| adapters.is_empty()) {
                Some(problem) => bail!(NoDevice, "{problem}"),
                None => bail!(NoDevice, "there is no wgpu adapter {index}: there are {}", adapters.len()),
            }
        };
        let usual = CAPABILITIES.iter().fold(wgpu::Features::empty(), |all, capability| all | capability.1);
        let opened = Self::request(index, usual & adapter.features(), adapter.limits())?;
        open.insert(index, opened.clone());
        Ok(opened)
    }

    /// Times work on a device of your own. Request [`features`] for it, adopt it once, and keep the result for as long
    /// as its encoders have regions. Its errors still go to your own handler, except that one during a measurement
    /// fails that measurement.
    #[must_use = "regions find the device only while this is kept"]
    pub fn adopt(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        Self::new(Link::new(device.clone(), queue.clone()), None)
    }

    /// Another device on this one's adapter, with these features and limits, and with timestamps. The same request
    /// gives the same device. A benchmark passes it to `Bench::on`.
    ///
    /// # Errors
    /// Of the kind `NoDevice`, naming what the adapter lacks.
    pub fn with(&self, features: wgpu::Features, limits: wgpu::Limits) -> Result<Self> {
        let mut others = lock(&self.0.others);
        others.retain(|(.., other)| !other.link().is_lost());
        if let Some((.., known)) = others.iter().find(|known| known.0 == features && known.1 == limits) {
            return Ok(known.clone());
        }
        let other = Self::request(self.info().index, features, limits.clone())?;
        if self.0.is_for_states.load(std::sync::atomic::Ordering::Relaxed) {
            other.link().keep_errors();
        }
        Ok(others.push_mut((features, limits, other)).2.clone())
    }

    fn request(index: usize, wanted: wgpu::Features, required_limits: wgpu::Limits) -> Result<Self> {
        let (adapter, info) = (FOUND.0.get(index).zip(FOUND.1.devices.get(index)))
            .ok_or_else(|| error!(NoDevice, "the device's adapter is not among those that wgpu lists"))?;
        let mut lacking: Vec<_> = (wanted - adapter.features()).iter_names().map(|(name, _)| name.to_owned()).collect();
        required_limits.check_limits_with_fail_fn(&adapter.limits(), false, |name, wanted, allowed| {
            lacking.push(format!("{name} of {wanted} (it has {allowed})"));
        });
        if !lacking.is_empty() {
            bail!(NoDevice, "{} lacks {}", info.name, lacking.join(", "));
        }
        let descriptor = wgpu::DeviceDescriptor {
            required_features: wanted | features(adapter),
            required_limits,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|cause| error!(Driver, "{} could not be opened: {cause}", info.name).caused_by(cause))?;
        let link = Link::new(device, queue);
        link.watch_for_loss();
        Ok(Self::new(link, Some(info)))
    }

    fn new(link: Link, listed: Option<&'static DeviceInfo>) -> Self {
        Self(Arc::new(Shared {
            gpu: Gpu::new(link),
            listed,
            modules: Programs::new(),
            others: Mutex::default(),
            is_for_states: false.into(),
        }))
    }

    fn link(&self) -> &Link {
        &self.0.gpu.link
    }

    /// Facts about the device.
    #[must_use]
    pub fn info(&self) -> &DeviceInfo {
        self.0.listed.unwrap_or_else(|| self.0.gpu.info())
    }

    /// wgpu's device.
    #[must_use]
    pub fn device(&self) -> &wgpu::Device {
        &self.link().device
    }

    /// The queue on which a benchmark's work is timed.
    #[must_use]
    pub fn queue(&self) -> &wgpu::Queue {
        &self.link().queue
    }

    /// Compiles WGSL for this device. A given source is compiled once.
    ///
    /// # Errors
    /// With the compiler's log, if the source does not compile.
    pub fn compile(&self, source: &str) -> Result<wgpu::ShaderModule> {
        let compile = |_: &[String]| {
            let descriptor =
                wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
            let mut module = None;
            let made = self.link().scoped(|device| module = Some(device.create_shader_module(descriptor)));
            let module = module.expect("the closure has run");
            made.map(|()| Arc::new(module.clone())).map_err(|cause| {
                let messages = pollster::block_on(module.get_compilation_info()).messages;
                let log: String = messages.iter().map(|it| it.message.trim().to_owned() + "\n").collect();
                error!(
                    Compile,
                    "the shader did not compile. The compiler says:\n{}",
                    if log.is_empty() { cause.as_str() } else { log.trim() }
                )
            })
        };
        self.0.modules.get_or_compile(source, &"", None, compile).map(Arc::unwrap_or_clone)
    }

    /// Waits for all that has been submitted.
    ///
    /// # Errors
    /// If the device is lost. In a benchmark or a test, also with the first error that wgpu has reported.
    pub fn wait(&self) -> Result<()> {
        let waited = self.link().wait().and_then(|()| self.0.gpu.stamps().map_or(Ok(()), |stamps| stamps.drain()));
        self.link().check().and(waited)
    }

    /// Says that the encoders which this thread gives to regions from now on are this device's. It is needed only where
    /// there are several devices, since an encoder does not tell its own.
    pub fn make_current(&self) {
        Gpu::make_current(Arc::downgrade(&self.0.gpu));
    }
}

impl fmt::Debug for Wgpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Wgpu({:?})", self.device().adapter_info().name)
    }
}

crate::api::backend!(Wgpu, opened by Self::open);

impl Opened for Wgpu {
    fn target(&self) -> Target {
        Target::new(OnQueue(self.0.gpu.clone()))
    }

    fn begin_state(&self) {
        self.0.is_for_states.store(true, std::sync::atomic::Ordering::Relaxed);
        self.link().keep_errors();
        lock(&self.0.others).iter().for_each(|(.., other)| other.link().keep_errors());
    }

    fn settle(&self) -> Result<()> {
        let mut others = lock(&self.0.others);
        let settled = others.iter().map(|(.., other)| other.wait()).fold(self.wait(), Result::and);
        others.retain(|(.., other)| !other.link().is_lost());
        settled
    }
}
