//! Streams and events, used without disturbing the application's own use of CUDA.
//!
//! These bypass cudarc's safe calls, which switch the thread's context and swallow saved errors.

use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaStream};

use super::driver::{Driver, Fault, NOT_READY, driver};
use super::library::{Handle, MISSING};
use crate::device::{Mark, Queue, QueueId, Sealed, Target};
use crate::error::{Result, bail};

const PER_THREAD_STREAM: usize = 2;
const IMPLICIT_CAPTURE: i32 = 906;
pub(super) const RELAXED_CAPTURE: i32 = 2;

/// A context that stays valid: `owner` keeps it, or whoever lent the raw handle does.
#[derive(Clone)]
pub(super) struct Context {
    pub raw: Handle,
    pub owner: Option<Arc<CudaContext>>,
}

impl Context {
    /// Makes driver calls with this context current, and puts the thread's own back afterwards.
    pub fn with<T>(&self, calls: impl FnOnce(&Driver) -> Result<T, Fault>) -> Result<T> {
        let driver = driver()?;
        let mut current = Handle::NULL;
        // SAFETY: the context is valid, and a push is always followed by its pop.
        unsafe {
            driver.cuCtxGetCurrent(&mut current)?;
            let is_foreign = current != self.raw;
            if is_foreign {
                driver.cuCtxPushCurrent_v2(self.raw)?;
            }
            let result = calls(driver);
            if is_foreign {
                driver.cuCtxPopCurrent_v2(&mut current)?;
            }
            Ok(result?)
        }
    }

    /// Like [`Context::with`], for calls that would otherwise break another thread's graph capture.
    pub fn beside_captures<T>(&self, calls: impl FnOnce(&Driver) -> Result<T, Fault>) -> Result<T> {
        // SAFETY: the second exchange restores the thread's mode.
        self.with(|driver| unsafe {
            let mut mode = RELAXED_CAPTURE;
            driver.cuThreadExchangeStreamCaptureMode(&mut mode)?;
            let result = calls(driver);
            driver.cuThreadExchangeStreamCaptureMode(&mut mode)?;
            result
        })
    }
}

/// A stream that stays valid, on the same terms as its [`Context`].
#[derive(Clone)]
pub(super) struct Stream {
    pub raw: Handle,
    pub context: Context,
    pub _owner: Option<Arc<dyn Send + Sync>>,
}

impl Stream {
    #[cfg(any(feature = "harness", feature = "regions"))]
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        self.context.with(|driver| unsafe { driver.cuStreamSynchronize(self.raw) })
    }

    /// Records `event`, unless it would become part of a graph.
    fn record_outside_capture(&self, event: &Event) -> Result<()> {
        let mut status = 0;
        // SAFETY: both handles are valid.
        self.context.with(|driver| unsafe {
            match driver.cuStreamIsCapturing(self.raw, &mut status) {
                // The legacy stream, while a stream that it would wait for is being captured.
                Err(fault) if fault.status == IMPLICIT_CAPTURE => status = 1,
                Ok(()) if status == 0 => driver.cuEventRecord(event.raw, self.raw)?,
                asked => asked?,
            }
            Ok(())
        })?;
        if status != 0 {
            bail!("the stream is being captured into a graph, so nothing runs on it: time the graph's launch");
        }
        Ok(())
    }
}

/// An event with timing.
pub(super) struct Event {
    pub raw: Handle,
    context: Context,
}

impl Event {
    pub fn new(context: &Context) -> Result<Self> {
        let mut raw = Handle::NULL;
        // SAFETY: no flags means timing on.
        context.with(|driver| unsafe { driver.cuEventCreate(&mut raw, 0) })?;
        Ok(Self { raw, context: context.clone() })
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are valid.
        self.context.with(|driver| unsafe { driver.cuEventRecord(self.raw, stream.raw) })
    }

    pub fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        Ok(self.context.beside_captures(|driver| self.ns_since(driver, earlier))? as f64 / 1e9)
    }

    fn ns_since(&self, driver: &Driver, other: &Self) -> Result<i64, Fault> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are valid.
        unsafe {
            match driver.cuEventElapsedTime_v2(&mut milliseconds, other.raw, self.raw) {
                // Drivers before 12.8 have only the first version, which is far slower to call.
                Err(fault) if fault.status == MISSING => {
                    driver.cuEventElapsedTime(&mut milliseconds, other.raw, self.raw)
                }
                read => read,
            }
        }?;
        // The timer counts whole nanoseconds, so rounding to them only removes the `f32`'s error.
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours. The driver frees a pending one when it completes.
        let _ = self.context.with(|driver| unsafe { driver.cuEventDestroy_v2(self.raw) });
    }
}

impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is valid.
        self.context.beside_captures(|driver| match unsafe { driver.cuEventQuery(self.raw) } {
            Err(fault) if fault.status == NOT_READY => Ok(false),
            result => result.map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is valid.
        self.context.beside_captures(|driver| unsafe { driver.cuEventSynchronize(self.raw) })
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        match Duration::try_from_secs_f64(self.seconds_since(earlier.downcast()?)?) {
            Ok(time) => Ok(time),
            Err(_) => bail!("the driver's timestamps run backward"),
        }
    }

    fn ns_after(&self, other: &dyn Mark) -> Result<Option<i64>> {
        match self.ns_since(driver()?, other.downcast()?) {
            Ok(ns) => Ok(Some(ns)),
            Err(fault) if fault.status == NOT_READY => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }

    fn is_reusable(&self) -> bool {
        true
    }
}

struct CudaQueue {
    stream: Stream,
    /// Where the tools are kept between measurements. It is looked up for the first.
    #[cfg(feature = "harness")]
    tools: std::sync::OnceLock<Arc<super::shelf::Shelf>>,
}

impl From<Stream> for Target {
    fn from(stream: Stream) -> Self {
        Self::new(CudaQueue {
            stream,
            #[cfg(feature = "harness")]
            tools: std::sync::OnceLock::new(),
        })
    }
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

impl From<&Arc<CudaStream>> for Stream {
    fn from(stream: &Arc<CudaStream>) -> Self {
        let context = stream.context();
        let context = Context { raw: Handle(context.cu_ctx().cast()), owner: Some(context.clone()) };
        Self { raw: Handle(stream.cu_stream().cast()), context, _owner: Some(stream.clone()) }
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
            backend: super::Cuda::NAME,
            context: self.stream.context.raw.0.addr(),
            queue,
            thread: (queue == PER_THREAD_STREAM).then(|| std::thread::current().id()),
        }
    }

    fn check_marks(&self) -> Result<()> {
        Ok(())
    }

    fn mark(&self) -> Result<Box<dyn Mark>> {
        self.stamp(None)
    }

    fn stamp(&self, spare: Option<Box<dyn Mark>>) -> Result<Box<dyn Mark>> {
        let event = match spare {
            Some(event) => event,
            None => Box::new(Event::new(&self.stream.context)?),
        };
        self.stream.record_outside_capture(event.downcast()?)?;
        Ok(event)
    }

    #[cfg(feature = "regions")]
    fn timebase(&self) -> Result<Box<dyn crate::device::timebase::Timebase>> {
        Ok(Box::new(super::timebase::CudaTimebase::new(&self.stream.context)?))
    }

    #[cfg(feature = "harness")]
    fn device(&self) -> Result<crate::DeviceInfo> {
        super::discover::Device::of(&self.stream.context)?.info()
    }

    #[cfg(feature = "harness")]
    fn sampler(&self) -> Result<Box<dyn crate::device::sampler::Sampler + '_>> {
        let shelf = self.tools.get_or_init(|| super::shelf::of(&self.stream.context));
        Ok(Box::new(super::sampler::CudaSampler::new(&self.stream, shelf)?))
    }
}
