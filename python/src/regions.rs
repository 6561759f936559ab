//! `region` and `Profile`.

use std::cell::RefCell;
use std::fmt::Display;
use std::path::PathBuf;

use gpu_timing::__private::{inventory, region};
use gpu_timing::{ProfileReport, Timing};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use pythonize::{depythonize, pythonize};

use crate::errors::{InvalidInput, OrRaise};
use crate::targets::Target;

// A measurement looks for regions in its work only if the program has some.
inventory::submit!(region::Site(""));

thread_local! {
    /// Each open region, with the address of its object. One object can be entered on several threads, and in itself.
    static OPEN: RefCell<Vec<(usize, gpu_timing::Region)>> = const { RefCell::new(Vec::new()) };
}

/// Times a part of the program while a `Profile` runs. Use it in a `with` statement, or as a decorator.
///
/// It is timed on PyTorch's or CuPy's current stream, unless `on` names another place. Calls with different labels get
/// different rows.
// It is native so that one that is off costs no Python frame.
#[pyclass(frozen, name = "region", module = "gpu_timing")]
pub struct Region {
    name: Py<PyString>,
    on: Option<Py<PyAny>>,
    label: Option<Py<PyAny>>,
}

#[pymethods]
impl Region {
    #[new]
    #[pyo3(signature = (name, *, on = None, label = None))]
    fn new(name: Py<PyString>, on: Option<Py<PyAny>>, label: Option<Py<PyAny>>) -> Self {
        Self { name, on, label }
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        if region::is_on() { self.open(py) } else { Ok(()) }
    }

    fn __exit__(&self, _kind: &Bound<PyAny>, _error: &Bound<PyAny>, _traceback: &Bound<PyAny>) {
        let is_own = |(address, _): &(usize, _)| *address == std::ptr::from_ref(self).addr();
        let closed = OPEN.try_with(|open| {
            let open = &mut *open.borrow_mut();
            open.iter().rposition(is_own).map(|index| open.remove(index))
        });
        drop(closed);
    }

    fn __call__<'py>(this: &Bound<'py, Self>, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("gpu_timing._regions")?.call_method1("decorate", (this, function))
    }
}

impl Region {
    #[cold]
    fn open(&self, py: Python) -> PyResult<()> {
        static FIND_TARGET: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let target = FIND_TARGET.import(py, "gpu_timing._targets", "for_region")?.call1((&self.on,))?;
        let target = target.extract::<Option<PyRef<Target>>>()?.map(|target| target.inner.clone());
        let label = self.label.as_ref().map(|label| label.bind(py).str()).transpose()?;
        let name = region::keep(self.name.bind(py));
        let opened = region::open(name, target, label.as_ref().map(|label| label as &dyn Display));
        OPEN.with_borrow_mut(|open| open.push((std::ptr::from_ref(self).addr(), opened)));
        Ok(())
    }
}

#[pyfunction]
pub fn regions_are_on() -> bool {
    region::is_on()
}

/// A profile that has started.
#[pyclass(module = "gpu_timing._native")]
pub struct Profile(Option<gpu_timing::Profile>);

fn report_data<'py>(py: Python<'py>, report: &ProfileReport) -> PyResult<Bound<'py, PyAny>> {
    let data = pythonize(py, report)?;
    data.set_item("_table", report.to_string())?;
    Ok(data)
}

impl Profile {
    fn running(&self) -> PyResult<&gpu_timing::Profile> {
        self.0.as_ref().ok_or_else(|| PyRuntimeError::new_err("the profile has finished"))
    }
}

#[pymethods]
impl Profile {
    #[new]
    fn new(
        enabled: bool,
        table: bool,
        json: Option<PathBuf>,
        trace: Option<PathBuf>,
        timer: &Bound<PyAny>,
        budget_percent: Option<f64>,
    ) -> PyResult<Self> {
        let py = timer.py();
        let timer = depythonize::<Timing>(timer).map_err(|_| {
            InvalidInput::new_err((format!("`timer` is {timer:?}: give 'events' or 'cupti'"), "InvalidInput"))
        })?;
        let mut builder = gpu_timing::Profile::builder().enabled(enabled).table(table).timer(timer);
        builder = json.into_iter().fold(builder, gpu_timing::ProfileBuilder::json);
        builder = trace.into_iter().fold(builder, gpu_timing::ProfileBuilder::trace);
        builder = budget_percent.into_iter().fold(builder, gpu_timing::ProfileBuilder::budget_percent);
        Ok(Self(Some(py.detach(|| builder.start()).or_raise(py)?)))
    }

    fn snapshot<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        report_data(py, &self.running()?.snapshot())
    }

    fn last(&self, name: &str) -> PyResult<Option<f64>> {
        Ok(self.running()?.last(name).map(|span| span.as_secs_f64()))
    }

    fn reset(&self) -> PyResult<()> {
        self.running().map(gpu_timing::Profile::reset)
    }

    fn finish<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.borrow().running()?;
        let (py, profile) = (this.py(), this.borrow_mut().0.take().expect("it is running"));
        report_data(py, &py.detach(|| profile.finish()).or_raise(py)?)
    }
}
