//! The host's processor as a backend.

mod sampler;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use base::{Capability, DeviceInfo, DeviceKind, Result, make};

use crate::api::{Discovery, Entry, Mark, Opened, Queue, QueueId, Target};

pub(crate) const ENTRY: Entry = Entry {
    has_contexts: false,
    ..Entry::new(DeviceInfo::HOST, || Discovery { devices: vec![Host.info().clone()], problems: Vec::new() })
};
const QUEUE: &dyn Queue = &Host;

/// The host's processor. Work runs on the calling thread and is timed by the monotonic clock.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Host;

impl Host {
    /// Facts about the processor. Its model, cache and memory are known on Linux only.
    #[must_use]
    pub fn info(&self) -> &'static DeviceInfo {
        static INFO: LazyLock<DeviceInfo> = LazyLock::new(|| {
            make!(DeviceInfo {
                backend: DeviceInfo::HOST.into(),
                name: field("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into()),
                kind: DeviceKind::Cpu,
                driver: std::env::consts::OS.into(),
                compute_units: std::thread::available_parallelism().ok().map(|count| count.get() as u64),
                memory_bytes: field("/proc/meminfo", "MemTotal").and_then(|size| from_kib(&size)),
                cache_bytes: (0..8)
                    .map(|level| format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size"))
                    .filter_map(|path| from_kib(&std::fs::read_to_string(path).ok()?))
                    .max(),
                capabilities: vec![Capability::Fp64]
            })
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

crate::api::backend!(Host, opened by |_| Ok(Host));

impl Opened for Host {
    #[inline]
    fn target(&self) -> Target {
        Target::from(Host)
    }

    fn settle(&self) -> Result<()> {
        Ok(())
    }
}

impl From<Host> for Target {
    #[inline]
    fn from(_: Host) -> Self {
        Self::of_caller(&QUEUE)
    }
}

impl Queue for Host {
    fn id(&self) -> QueueId {
        QueueId { backend: DeviceInfo::HOST, context: 0, queue: 0, thread: None }
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        Ok(Box::new(Instant::now()))
    }

    fn device(&self) -> Result<DeviceInfo> {
        Ok(self.info().clone())
    }

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn crate::api::Sampler + '_>> {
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

impl<W> crate::api::Output<Host> for W {}
