//! Opens a pass of the range profiler at one launch of a call, and closes it after another.
//!
//! Opening one writes about a megabyte for each of its ranges into the cache. The work would be charged for evicting that, so
//! the cache is swept once the pass is open.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::Mutex;

use base::{Result, lock};

use super::answers::is_launch;
use super::api::{CallData, Cupti, ON_ENTRY};
use super::metrics::refusal;
use super::parameters::{Object, Stop};
use super::session::Listener;
use crate::cuda::flush::Sweep;
use crate::cuda::library::Handle;
use crate::cuda::stream::{IS_CALLING, Stream};

/// A sweep in the middle of a call comes this many launches early, so that the first that is wanted finds their results cached.
const LEAD_IN: usize = 8;

pub(super) struct Shutter {
    cupti: &'static Cupti,
    stream: Stream,
    window: Range<usize>,
    sweep: Option<Sweep>,
    /// There is one only during a call of the work, so that the launches of a reset are not counted.
    pass: Mutex<Option<Pass>>,
}

pub(super) struct Pass {
    profiler: Handle,
    is_open: bool,
    pub launches: usize,
    /// Whether it was the last.
    pub outcome: Result<bool>,
}

impl Shutter {
    pub fn new(cupti: &'static Cupti, stream: Stream, window: Range<usize>, sweep: Option<Sweep>) -> Self {
        Self { cupti, stream, window, sweep, pass: Mutex::new(None) }
    }

    fn opens_at(&self) -> usize {
        self.window.start.saturating_sub(if self.sweep.is_some() { LEAD_IN } else { 0 })
    }

    pub fn most_ranges(&self) -> usize {
        usize::from(self.sweep.is_some()) + self.window.end - self.opens_at()
    }

    /// Which of a pass's ranges are the window's. CUPTI need not make one of a sweep that is launched from its callback.
    pub fn wanted(&self, ranges: usize) -> Range<usize> {
        let has_sweep = self.sweep.is_some() && ranges >= self.most_ranges();
        usize::from(has_sweep) + self.window.start - self.opens_at()..ranges
    }

    /// # Safety
    /// The context must be current, and the profiler configured. It and the sweep's buffer must last until
    /// [`Shutter::end_call`].
    pub unsafe fn begin_call(&self, profiler: Handle) {
        let mut pass = Pass { profiler, is_open: false, launches: 0, outcome: Ok(false) };
        // At the first launch, a sweep would evict what the call's copies have written.
        if self.opens_at() == 0 {
            self.open(&mut pass);
        }
        *lock(&self.pass) = Some(pass);
    }

    /// The context must be current.
    pub fn end_call(&self) -> Option<Pass> {
        let mut pass = lock(&self.pass).take()?;
        self.close(&mut pass);
        Some(pass)
    }

    fn open(&self, pass: &mut Pass) {
        let mut profiler = Object { object: pass.profiler, ..Object::new() };
        // SAFETY: the profiler is configured.
        let started = unsafe { self.cupti.cuptiRangeProfilerStart(&mut profiler) }.map_err(refusal);
        pass.is_open = started.is_ok();
        if let Err(cause) = started.and_then(|()| self.sweep()) {
            pass.outcome = Err(cause);
        }
    }

    fn sweep(&self) -> Result<()> {
        let Some(sweep) = &self.sweep else { return Ok(()) };
        // SAFETY: there is a pass, so the buffer is there.
        unsafe { sweep.launch(&self.stream) }?;
        self.stream.wait()
    }

    fn close(&self, pass: &mut Pass) {
        if std::mem::take(&mut pass.is_open) {
            let mut stop = Stop { profiler: pass.profiler, ..Stop::new() };
            // SAFETY: the pass has begun.
            let stopped = unsafe { self.cupti.cuptiRangeProfilerStop(&mut stop) };
            if pass.outcome.is_ok() {
                pass.outcome = stopped.map(|()| stop.is_done != 0).map_err(refusal);
            }
        }
    }
}

impl Listener for Shutter {
    unsafe fn hear(&self, domain: u32, id: u32, data: *const c_void) {
        if !is_launch(domain, id) || IS_CALLING.get() {
            return;
        }
        // SAFETY: that is this domain's data.
        let (call, mut pass) = (unsafe { &*data.cast::<CallData>() }, lock(&self.pass));
        let Some(pass) = pass.as_mut().filter(|_| call.context == self.stream.context.raw) else { return };
        if call.site != ON_ENTRY {
            pass.launches += 1;
            if pass.launches == self.window.end {
                self.close(pass);
            }
        } else if pass.launches == self.opens_at() && !pass.is_open && pass.outcome.is_ok() {
            self.open(pass);
        }
    }
}
