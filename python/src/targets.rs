//! Where work is timed, and what the engine must know of the libraries beside it.

use std::path::PathBuf;
use std::sync::Arc;

use gpu_timing::embed::cuda::{self, TorchProfiler};
use pyo3::prelude::*;

use crate::errors::OrRaise;

#[pyclass(frozen, module = "gpu_timing._native")]
pub struct Target {
    pub inner: gpu_timing::Target,
    pub is_host: bool,
}

#[pymethods]
impl Target {
    #[staticmethod]
    fn host() -> Self {
        Self { inner: gpu_timing::Host.into(), is_host: true }
    }

    #[staticmethod]
    fn cuda(py: Python, handle: usize, device: Option<usize>, owner: Py<PyAny>) -> PyResult<Self> {
        // SAFETY: the handle is its owner's word. One that is given bare is the user's promise, as in any CUDA library.
        let inner = unsafe { cuda::stream(handle, device, Arc::new(owner)) }.or_raise(py)?;
        Ok(Self { inner, is_host: false })
    }
}

#[pyfunction]
pub fn set_environment(prefix: PathBuf) {
    cuda::set_environment(prefix);
}

/// `None` if PyTorch is not imported.
#[pyfunction]
pub fn set_torch_profiler(is_running: Option<bool>) {
    cuda::set_torch_profiler(match is_running {
        None => TorchProfiler::Absent,
        Some(false) => TorchProfiler::Idle,
        Some(true) => TorchProfiler::Running,
    });
}
