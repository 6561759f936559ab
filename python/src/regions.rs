//! Opens and closes regions.
//!
//! Tasks take turns on one thread, so each has its own open regions, in a context variable. Before anything is opened or
//! closed, and around each turn, the thread leaves the regions of the task before and enters those of this one.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use gpu_timing::__private::region::Task;
use gpu_timing::__private::{inventory, region};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use crate::targets::Target;

// A measurement looks for regions in its work only if the program has some.
inventory::submit!(region::Site(""));

/// One thread's open calls. Their ids are unique in the process, since a context may be copied to another thread.
#[derive(Default)]
struct Open {
    /// Those that the thread is in now, from the outermost.
    entered: Vec<(u64, gpu_timing::Region)>,
    /// Each with the address of its region's object, which can be entered on several threads, and in itself.
    calls: HashMap<u64, (usize, Task)>,
}

thread_local! {
    static OPEN: RefCell<Open> = RefCell::default();
}

impl Open {
    fn switch(&mut self, wanted: &[u64]) {
        let wanted: Vec<u64> = wanted.iter().copied().filter(|id| self.calls.contains_key(id)).collect();
        let shared = self.entered.iter().zip(&wanted).take_while(|((id, _), wanted)| id == *wanted).count();
        for (id, entered) in self.entered.drain(shared..).rev() {
            if let Some((_, task)) = self.calls.get_mut(&id) {
                task.leave(entered, true);
            }
        }
        for id in &wanted[shared..] {
            self.entered.extend(self.calls.get_mut(id).map(|(_, task)| (*id, task.enter())));
        }
    }
}

/// The context variable, whose value is a tuple of ids.
fn variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    VARIABLE.import(py, "gpu_timing._tasks", "OPEN")
}

fn own_calls(py: Python) -> PyResult<Vec<u64>> {
    variable(py)?.call_method0(intern!(py, "get"))?.extract()
}

fn set_own_calls(py: Python, ids: Vec<u64>) -> PyResult<()> {
    variable(py)?.call_method1(intern!(py, "set"), (PyTuple::new(py, ids)?,)).map(drop)
}

#[pyfunction]
pub fn regions_are_on() -> bool {
    region::is_on()
}

/// What `region` gives. It is not a class in Python, so that it costs little while regions are off.
#[pyclass(frozen, module = "gpu_timing._native")]
pub struct Region {
    name: Py<PyString>,
    on: Option<Py<PyAny>>,
    label: Option<Py<PyAny>>,
}

#[pymethods]
impl Region {
    #[new]
    fn new(name: Py<PyString>, on: Option<Py<PyAny>>, label: Option<Py<PyAny>>) -> Self {
        Self { name, on, label }
    }

    fn __enter__(this: &Bound<Self>) -> PyResult<()> {
        if region::is_on() { open(this) } else { Ok(()) }
    }

    fn __exit__(this: &Bound<Self>, _kind: &Bound<PyAny>, _error: &Bound<PyAny>, _at: &Bound<PyAny>) -> PyResult<()> {
        close(this)
    }

    /// Makes each call of `function` a call of the region.
    fn __call__<'py>(this: &Bound<'py, Self>, function: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("gpu_timing._regions")?.call_method1("decorated", (this, function))
    }

    /// Ray and Dask pickle a decorated function with its region.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (&self.name, &self.on, &self.label).into_pyobject(py)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.on)?;
        visit.call(&self.label)
    }
}

fn open(object: &Bound<Region>) -> PyResult<()> {
    static FIND_TARGET: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static UNOPENED: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    let (py, Region { name, on, label }) = (object.py(), object.get());
    // A call is closed by its object, so the next statement needs another.
    UNOPENED.import(py, "gpu_timing._regions", "unopened")?.clear();
    let target = FIND_TARGET.import(py, "gpu_timing._targets", "for_region")?.call1((on,))?;
    let target = target.extract::<Option<PyRef<Target>>>()?.map(|target| target.inner.clone());
    let (label, name) = (label.as_ref().map(|label| label.bind(py).str()).transpose()?, region::keep(name.bind(py)));
    let (before, id) = (own_calls(py)?, LAST_ID.fetch_add(1, Ordering::Relaxed));
    set_own_calls(py, [&before[..], &[id]].concat())?;
    OPEN.with_borrow_mut(|open| {
        open.switch(&before);
        let mut task = Task::open(name, target, label.as_ref().map(|label| label as &dyn Display));
        open.entered.push((id, task.enter()));
        open.calls.insert(id, (object.as_ptr().addr(), task));
    });
    Ok(())
}

fn close(object: &Bound<Region>) -> PyResult<()> {
    if OPEN.try_with(|open| open.try_borrow().is_ok_and(|open| !open.calls.is_empty())) != Ok(true) {
        return Ok(());
    }
    let (py, address) = (object.py(), object.as_ptr().addr());
    let mut own = own_calls(py)?;
    // What it holds is dropped with nothing borrowed, since that may run Python's code.
    let _closed = OPEN.with_borrow_mut(|open| {
        let is_of_object = |id: &&u64| open.calls.get(id).is_some_and(|call| call.0 == address);
        // A generator may be finished in another context than it was begun in.
        let id = *own.iter().rfind(is_of_object).or_else(|| open.calls.keys().filter(is_of_object).max())?;
        if own.contains(&id) {
            open.switch(&own);
        }
        own.retain(|&other| other != id);
        open.entered.retain(|&(other, _)| other != id);
        open.calls.remove(&id)
    });
    set_own_calls(py, own)
}

/// Makes these the calls that the thread is in, and returns those that were.
#[pyfunction]
pub fn switch_regions(wanted: Vec<u64>) -> Vec<u64> {
    OPEN.with_borrow_mut(|open| {
        let before = open.entered.iter().map(|&(id, _)| id).collect();
        open.switch(&wanted);
        before
    })
}
