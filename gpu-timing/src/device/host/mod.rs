//! The host's processor as a backend.

#[cfg(feature = "harness")]
mod sampler;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::{Backend, Capability, DeviceInfo, DeviceKind, Discovery, Mark, Queue, QueueId, Sealed, Target};
use crate::error::Result;

/// The host's processor. Work runs on the calling thread and is timed by the monotonic clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Host;

impl Host {
    /// Facts about the processor. Its model, cache and memory are known on Linux only.
    #[must_use]
    pub fn info(&self) -> &'static DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| DeviceInfo {
            backend: Host::NAME.into(),
            name: field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into()),
            kind: DeviceKind::Cpu,
            driver: std::env::consts::OS.into(),
            compute_units: std::thread::available_parallelism().ok().map(|count| count.get() as u64),
            memory_bytes: field("/proc/meminfo", "MemTotal").and_then(|size| from_kib(&size)),
            cache_bytes: (0..8)
                .map(|level| format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size"))
                .filter_map(|path| from_kib(&std::fs::read_to_string(path).ok()?))
                .max(),
            capabilities: vec![Capability::Fp64],
            ..DeviceInfo::default()
        });
        &INFO
    }
}

fn field(path: &str, name: &str) -> Option<String> {
    let text = std::fs::read_to_string(path).ok()?;
    let (_, value) = text.lines().find(|line| line.starts_with(name))?.split_once(':')?;
    Some(value.trim().to_owned())
}

fn from_kib(size: &str) -> Option<u64> {
    Some(size.trim_end_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok()? << 10)
}

impl Backend for Host {
    fn info(&self) -> &DeviceInfo {
        Self::info(self)
    }
}

impl Sealed for Host {
    const NAME: &'static str = "host";

    fn discover() -> Discovery {
        Discovery { devices: vec![Host.info().clone()], problems: Vec::new() }
    }

    fn open_at(_: usize) -> Result<Self> {
        Ok(Host)
    }

    fn target(&self) -> Target {
        Target::HOST
    }

    fn settle(&self) -> Result<()> {
        Ok(())
    }
}

impl From<Host> for Target {
    #[inline]
    fn from(_: Host) -> Self {
        Self::HOST
    }
}

impl From<&Host> for Target {
    #[inline]
    fn from(_: &Host) -> Self {
        Self::HOST
    }
}

impl Queue for Host {
    fn id(&self) -> QueueId {
        QueueId { backend: Self::NAME, context: 0, queue: 0, thread: None }
    }

    fn check_marks(&self) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Instant::now()))
    }

    #[cfg(feature = "harness")]
    fn device(&self) -> Result<DeviceInfo> {
        Ok(self.info().clone())
    }

    #[cfg(feature = "harness")]
    fn sampler(&self) -> Result<Box<dyn super::sampler::Sampler + '_>> {
        Ok(Box::new(sampler::HostSampler::new()))
    }
}

impl Mark for Instant {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        Ok(self.duration_since(*earlier.downcast()?))
    }
}
