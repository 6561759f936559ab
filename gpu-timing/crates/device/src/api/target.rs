//! Where work is timed, and the timestamps that are put there.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use base::{Result, error};

/// A CUDA stream, an OpenCL or wgpu queue, or the host: the place where work is timed.
///
/// It converts from `&Arc<CudaStream>`, `&CommandQueue`, [`Host`](crate::Host) and the device handles, and keeps
/// the stream or queue alive. Streams and queues of other bindings come in through
/// [`Target::from_raw_cuda_stream`] and [`Target::from_raw_opencl_queue`].
#[derive(Clone)]
pub struct Target(Place);

#[derive(Clone)]
enum Place {
    /// Work runs on the calling thread. The second reference keeps a target small.
    Caller(&'static &'static dyn Queue),
    Device(Arc<dyn Queue>),
}

impl Target {
    pub(crate) const fn of_caller(queue: &'static &'static dyn Queue) -> Self {
        Self(Place::Caller(queue))
    }

    #[doc(hidden)]
    pub fn new(queue: impl Queue + 'static) -> Self {
        Self(Place::Device(Arc::new(queue)))
    }

    #[inline]
    #[doc(hidden)]
    pub fn is_host(&self) -> bool {
        matches!(self.0, Place::Caller(_))
    }

    #[doc(hidden)]
    pub fn queue(&self) -> &dyn Queue {
        match &self.0 {
            Place::Caller(queue) => **queue,
            Place::Device(queue) => &**queue,
        }
    }
}

impl From<&Target> for Target {
    fn from(target: &Target) -> Self {
        target.clone()
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({})", self.queue().id().backend)
    }
}

/// Equal for two targets exactly when their work goes in one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct QueueId {
    pub backend: &'static str,
    /// A CUDA context, or an OpenCL or wgpu device: marks that share it can be compared.
    pub context: usize,
    pub queue: usize,
    /// Set for CUDA's per-thread stream, whose one handle is a different stream on each thread.
    pub thread: Option<ThreadId>,
}

/// A backend's stream or queue.
#[doc(hidden)]
pub trait Queue: Send + Sync {
    fn id(&self) -> QueueId;

    /// Says why marks on this queue would give no time or a wrong one, if they would.
    fn check_marks(&self) -> Result<()> {
        Ok(())
    }

    /// Like `check_marks`, for a caller that can wait a moment for the device's timestamps to be checked.
    fn prepare_marks(&self) -> Result<()> {
        self.check_marks()
    }

    /// Queues a timestamp behind the work so far, without waiting.
    fn mark(&self) -> Result<Box<dyn Mark>>;

    /// Like `mark`, for a region: it reuses `spare` if it can, and leaves it to the application to flush.
    fn stamp(&self, _spare: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        self.mark()
    }

    /// What a pair of marks costs here, beyond what it does elsewhere on the device. Only the budget uses it.
    fn extra_span_cost_ns(&self) -> f64 {
        0.0
    }

    /// Whether a region that names no target can be timed here, inside one that is.
    fn is_inherited(&self) -> bool {
        true
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn super::timebase::Timebase>> {
        Err(error!("regions cannot be timed on the {} backend", self.id().backend))
    }

    /// The device that the queue feeds.
    fn device(&self) -> Result<base::DeviceInfo>;

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn super::sampler::Sampler + '_>> {
        Err(error!("work cannot be measured on the {} backend", self.id().backend))
    }
}

/// A timestamp that a device takes when it gets that far.
pub trait Mark: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// The time from `earlier` to this mark. Both have been reached, on one device.
    fn since(&self, earlier: &dyn Mark) -> Result<Duration>;

    /// The nanoseconds from `other` to this mark, or `None` if this has not been reached. `other` has been reached, or is
    /// before it in its queue. It never waits or runs a callback, and is called inside `Timebase::reading`.
    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        self.is_reached()?.then(|| Ok(self.since(other)?.as_nanos() as i64)).transpose()
    }

    /// Whether it has been reached, as far as can be told. It neither waits nor runs a callback.
    fn is_behind(&self) -> bool {
        self.is_reached() == Ok(true)
    }

    /// Says why the span from `start` to this mark is no work's time, if that is known.
    fn check_span(&self, _start: &dyn Mark) -> Result<()> {
        Ok(())
    }

    /// Its place on the device's clock, once it has been read. Only for marks that can run in another order than they
    /// were made in.
    fn ticks_if_unordered(&self) -> Option<u64> {
        None
    }

    /// Whether [`Queue::stamp`] can use it again.
    fn is_reusable(&self) -> bool {
        false
    }
}

impl dyn Mark {
    pub fn downcast<M: Mark>(&self) -> Result<&M> {
        (self as &dyn Any).downcast_ref().ok_or_else(|| error!("the two timestamps are from different backends"))
    }
}
