//! Streams and events, used without disturbing the application's own use of CUDA.
//!
//! These bypass cudarc's safe calls, which switch the thread's context and swallow saved errors.

use std::sync::Arc;
use std::time::Duration;

use base::{Result, bail};
use cudarc::driver::{CudaContext, CudaStream};

use super::driver::{Driver, Fault, NOT_READY, driver};
use super::library::{Handle, MISSING};
use crate::api::Mark;

const IMPLICIT_CAPTURE: i32 = 906;
pub(super) const RELAXED_CAPTURE: i32 = 2;

thread_local! {
    /// Whether the driver call under way is ours, for a tracer that hears of it.
    pub(super) static IS_CALLING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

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
            let was_ours = IS_CALLING.replace(true);
            let result = calls(driver);
            IS_CALLING.set(was_ours);
            if is_foreign {
                driver.cuCtxPopCurrent_v2(&mut current)?;
            }
            Ok(result?)
        }
    }

    /// Waits for all of its streams.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.with(|driver| unsafe { driver.cuCtxSynchronize() })
    }

    /// Makes all later work, on any stream, wait for `event`. It needs CUDA 12.5.
    pub fn order_after(&self, event: &Event) -> Result<()> {
        // SAFETY: the context and the event are valid.
        self.with(|driver| unsafe { driver.cuCtxWaitEvent(self.raw, event.0.raw) })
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

/// A driver object, with the call that releases it.
pub(super) struct Owned {
    pub raw: Handle,
    pub context: Context,
    release: Release,
}

type Release = unsafe fn(&Driver, Handle) -> Result<(), Fault>;

impl Owned {
    /// # Safety
    /// `create` must make an object that `release` frees.
    pub unsafe fn new(
        context: &Context,
        create: impl FnOnce(&Driver, *mut Handle) -> Result<(), Fault>,
        release: Release,
    ) -> Result<Self> {
        let mut raw = Handle::NULL;
        context.with(|driver| create(driver, &mut raw))?;
        Ok(Self { raw, context: context.clone(), release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `new`'s caller paired the object with this call.
        let _ = self.context.with(|driver| unsafe { (self.release)(driver, self.raw) });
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
    /// A stream of our own, which waits for no other.
    pub fn aside(context: &Context) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        // SAFETY: a stream is released by this call.
        let owned =
            unsafe { Owned::new(context, |it, raw| it.cuStreamCreate(raw, NON_BLOCKING), Driver::cuStreamDestroy_v2) }?;
        Ok(Self { raw: owned.raw, context: context.clone(), _owner: Some(Arc::new(owned)) })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        self.context.with(|driver| unsafe { driver.cuStreamSynchronize(self.raw) })
    }

    /// Refuses a stream on which nothing would run. Asking leaves the capture whole.
    pub fn check_not_captured(&self) -> Result<()> {
        let mut status = 0;
        // SAFETY: the stream is valid.
        let is_captured =
            self.context.with(|driver| match unsafe { driver.cuStreamIsCapturing(self.raw, &mut status) } {
                // The legacy stream, while a stream that it would wait for is being captured.
                Err(fault) if fault.status == IMPLICIT_CAPTURE => Ok(true),
                asked => asked.map(|()| status != 0),
            })?;
        if is_captured {
            bail!("the stream is being captured into a graph, so nothing runs on it: time the graph's launch");
        }
        Ok(())
    }
}

/// An event with timing.
pub(super) struct Event(pub Owned);

impl Event {
    pub fn new(context: &Context) -> Result<Self> {
        // SAFETY: no flags means timing on. The driver frees an event that is pending when it completes.
        unsafe { Owned::new(context, |driver, raw| driver.cuEventCreate(raw, 0), Driver::cuEventDestroy_v2) }.map(Self)
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are valid.
        self.0.context.with(|driver| unsafe { driver.cuEventRecord(self.0.raw, stream.raw) })
    }

    pub fn seconds_since(&self, earlier: &Self) -> Result<f64> {
        Ok(self.0.context.beside_captures(|driver| self.ns_since(driver, earlier))? as f64 / 1e9)
    }

    fn ns_since(&self, driver: &Driver, other: &Self) -> Result<i64, Fault> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are valid.
        unsafe {
            match driver.cuEventElapsedTime_v2(&mut milliseconds, other.0.raw, self.0.raw) {
                // Drivers before 12.8 have only the first version, which is far slower to call.
                Err(fault) if fault.status == MISSING => {
                    driver.cuEventElapsedTime(&mut milliseconds, other.0.raw, self.0.raw)
                }
                read => read,
            }
        }?;
        // The timer counts whole nanoseconds, so rounding to them only removes the `f32`'s error.
        Ok((f64::from(milliseconds) * 1e6).round() as i64)
    }
}

impl Mark for Event {
    fn is_reached(&self) -> Result<bool> {
        // SAFETY: the event is valid.
        self.0.context.beside_captures(|driver| match unsafe { driver.cuEventQuery(self.0.raw) } {
            Err(fault) if fault.status == NOT_READY => Ok(false),
            result => result.map(|()| true),
        })
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is valid.
        self.0.context.beside_captures(|driver| unsafe { driver.cuEventSynchronize(self.0.raw) })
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

impl From<&Arc<CudaStream>> for Stream {
    fn from(stream: &Arc<CudaStream>) -> Self {
        let context = stream.context();
        let context = Context { raw: Handle(context.cu_ctx().cast()), owner: Some(context.clone()) };
        Self { raw: Handle(stream.cu_stream().cast()), context, _owner: Some(stream.clone()) }
    }
}
