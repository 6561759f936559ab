//! Turns the engine's errors into exceptions.

use std::error::Error;

use pyo3::prelude::*;

pyo3::import_exception!(gpu_timing._errors, InvalidInput);

mod raised {
    pyo3::import_exception!(gpu_timing._errors, Error);
}

/// The work's own exception, with its traceback, if that is the cause. Otherwise `gpu_timing.Error`.
pub fn exception(py: Python, error: &(dyn Error + 'static)) -> PyErr {
    let mut causes = std::iter::successors(Some(error), |&error| error.source());
    if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<PyErr>()) {
        return own.clone_ref(py);
    }
    match error.downcast_ref::<gpu_timing::Error>().map_or(gpu_timing::ErrorKind::Other, gpu_timing::Error::kind) {
        gpu_timing::ErrorKind::InvalidInput => InvalidInput::new_err((error.to_string(), "InvalidInput")),
        kind => raised::Error::new_err((error.to_string(), format!("{kind:?}"))),
    }
}

pub trait OrRaise<T> {
    fn or_raise(self, py: Python) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, gpu_timing::Error> {
    fn or_raise(self, py: Python) -> PyResult<T> {
        self.map_err(|error| exception(py, &error))
    }
}
