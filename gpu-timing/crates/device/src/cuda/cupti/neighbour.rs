//! Takes turns at CUPTI with `torch.profiler`.
//!
//! That profiler keeps its subscription when it stops, and leaves CUPTI stamping records in processor cycles. Only
//! detaching CUPTI undoes both. The profiler sets itself up again at its next start.

use std::ffi::c_void;
use std::sync::Mutex;

use base::{Result, bail, lock};

use super::api::{ANOTHER_SUBSCRIBER, Callback, Cupti};
use crate::cuda::driver::driver;
use crate::cuda::library::Handle;

/// What the Python package last saw of PyTorch's profiler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TorchProfiler {
    /// PyTorch is not imported.
    Absent,
    /// It has stopped, or never started.
    Idle,
    /// It is tracing.
    Running,
}

pub(in crate::cuda) struct Neighbour {
    pub profiler: TorchProfiler,
    /// It subscribes only once, but sets its clock at every start.
    has_run: bool,
}

pub(in crate::cuda) static NEIGHBOUR: Mutex<Neighbour> =
    Mutex::new(Neighbour { profiler: TorchProfiler::Absent, has_run: false });

pub(super) fn subscribe(cupti: &Cupti, callback: Callback) -> Result<Handle> {
    let attempt = || {
        let mut handle = Handle::NULL;
        // SAFETY: the callback has CUPTI's signature, and takes no data.
        unsafe { cupti.cuptiSubscribe(&mut handle, callback, std::ptr::null_mut::<c_void>()) }.map(|()| handle)
    };
    let mut neighbour = lock(&NEIGHBOUR);
    match neighbour.profiler {
        TorchProfiler::Absent => return Ok(attempt()?),
        TorchProfiler::Running => {
            bail!("torch.profiler is running, and CUPTI serves one tool at a time: stop it first")
        }
        TorchProfiler::Idle if neighbour.has_run => {}
        TorchProfiler::Idle => match attempt() {
            Err(fault) if fault.status == ANOTHER_SUBSCRIBER => neighbour.has_run = true,
            other => return Ok(other?),
        },
    }
    // SAFETY: nothing is being traced. CUPTI asks for an idle device, and a thread with no context has queued nothing.
    unsafe {
        let _ = driver()?.cuCtxSynchronize();
        cupti.cuptiFinalize()?;
    }
    Ok(attempt()?)
}
