//! Takes turns at CUPTI with `torch.profiler`.
//!
//! That profiler keeps its subscription when it stops, and leaves CUPTI stamping records in processor cycles. Only
//! detaching CUPTI undoes both. The profiler sets itself up again at its next start.

use std::ffi::c_void;
use std::sync::Mutex;

use base::{Result, bail, lock};

use super::api::{Callback, Cupti};
use crate::cuda::driver::driver;
use crate::cuda::library::Handle;

/// What the Python package has seen of PyTorch's profiler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TorchProfiler {
    /// It has left nothing in CUPTI, so any subscriber is another tool, and is left alone.
    Unused,
    /// It is tracing, or warming up.
    Running,
    /// It has run since CUPTI was last ours.
    Stopped,
}

pub(in crate::cuda) static TORCH_PROFILER: Mutex<TorchProfiler> = Mutex::new(TorchProfiler::Unused);

/// The `CUPTI_API_VERSION` of CUDA 12.6. Before it, detaching crashes a program that has graphs.
const DETACHES_SAFELY: u32 = 24;

pub(super) fn subscribe(cupti: &Cupti, callback: Callback) -> Result<Handle> {
    let (mut profiler, mut handle, mut version) = (lock(&TORCH_PROFILER), Handle::NULL, 0);
    match *profiler {
        TorchProfiler::Unused => {}
        TorchProfiler::Running => {
            bail!("torch.profiler is running, and CUPTI serves one tool at a time: stop it first")
        }
        // SAFETY: nothing is being traced. CUPTI asks for an idle device, and a thread with no context has queued nothing.
        TorchProfiler::Stopped => unsafe {
            cupti.cuptiGetVersion(&mut version)?;
            if version < DETACHES_SAFELY {
                bail!("torch.profiler has run, and keeps a CUPTI from before CUDA 12.6: trace in another process");
            }
            let _ = driver()?.cuCtxSynchronize();
            cupti.cuptiFinalize()?;
            *profiler = TorchProfiler::Unused;
        },
    }
    // SAFETY: the callback has CUPTI's signature, and takes no data.
    unsafe { cupti.cuptiSubscribe(&mut handle, callback, std::ptr::null_mut::<c_void>()) }?;
    Ok(handle)
}
