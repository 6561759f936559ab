//! A stream as a target.

use std::sync::{Arc, OnceLock};

use base::{DeviceInfo, Result};
use cudarc::driver::CudaStream;

use super::NAME;
use super::driver::driver;
use super::flush::Pool;
use super::library::Handle;
use super::sampler::Shelf;
use super::stream::{Context, Event, Stream};
use crate::api::{Mark, Queue, QueueId, Target};

const PER_THREAD_STREAM: usize = 2;

struct CudaQueue {
    stream: Stream,
    /// Where the tools are kept between measurements. It is looked up for the first.
    tools: OnceLock<Arc<Shelf>>,
    pool: Option<Pool>,
}

#[doc(hidden)]
impl From<Stream> for Target {
    fn from(stream: Stream) -> Self {
        with_pool(stream, None)
    }
}

pub(super) fn with_pool(stream: Stream, pool: Option<Pool>) -> Target {
    Target::new(CudaQueue { stream, tools: OnceLock::new(), pool })
}

/// For `&stream` where `stream` is itself a reference, as `Cuda::stream` gives.
impl From<&&Arc<CudaStream>> for Target {
    fn from(stream: &&Arc<CudaStream>) -> Self {
        Self::from(*stream)
    }
}

impl From<&Arc<CudaStream>> for Target {
    fn from(stream: &Arc<CudaStream>) -> Self {
        Stream::from(stream).into()
    }
}

impl Target {
    /// Borrows a `CUstream` from cust, another cudarc or C code. It is never destroyed here.
    ///
    /// The null, legacy and per-thread streams mean those of the context that is current now.
    ///
    /// # Errors
    /// If there is no driver, or a default stream is given with no current context.
    ///
    /// # Safety
    /// The stream and its context must outlive the target, its clones and all that is timed on it.
    pub unsafe fn from_raw_cuda_stream<T>(stream: *mut T) -> Result<Self> {
        let (raw, mut context) = (Handle(stream.cast()), Handle::NULL);
        // SAFETY: the caller promises a valid stream.
        unsafe { driver()?.cuStreamGetCtx(raw, &mut context) }?;
        Ok(Stream { raw, context: Context { raw: context, owner: None }, _owner: None }.into())
    }
}

impl Queue for CudaQueue {
    fn id(&self) -> QueueId {
        let queue = self.stream.raw.0.addr();
        QueueId {
            backend: NAME,
            context: self.stream.context.raw.0.addr(),
            queue,
            thread: (queue == PER_THREAD_STREAM).then(|| std::thread::current().id()),
        }
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        self.stamp(None)
    }

    fn stamp(&self, spare: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        let event = match spare {
            Some(event) => event,
            None => Box::new(Event::new(&self.stream.context)?),
        };
        self.stream.check_not_captured()?;
        event.downcast::<Event>()?.record(&self.stream)?;
        Ok(event)
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::api::Timebase>> {
        Ok(Box::new(super::timebase::CudaTimebase::new(&self.stream.context)?))
    }

    fn device(&self) -> Result<DeviceInfo> {
        super::discover::Device::of(&self.stream.context)?.info()
    }

    #[cfg(feature = "sampling")]
    fn sampler(&self) -> Result<Box<dyn crate::api::Sampler + '_>> {
        self.stream.check_not_captured()?;
        let shelf = self.tools.get_or_init(|| super::shelf::of(&self.stream.context));
        Ok(Box::new(super::sampler::CudaSampler::new(&self.stream, shelf, self.pool.as_ref())?))
    }
}
