//! Python's callables as the engine's work.
//!
//! The engine runs without the GIL. It is taken for each sample, before the clock starts, so that no wait for another
//! Python thread is timed. The garbage collector runs only between rounds.

use std::cell::Cell;

use gpu_timing::Outcome;
use gpu_timing::embed::{Advice, Stop, Work};
use pyo3::exceptions::PyException;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

/// The user's callables.
pub struct Callables {
    pub work: Py<PyAny>,
    pub reset: Option<Py<PyAny>>,
    /// If there are any, `work` is given the current one.
    pub candidates: Vec<Py<PyAny>>,
    pub is_on_host: bool,
}

impl Callables {
    /// Runs `engine` without the GIL. It is given the work, and the position of the current candidate.
    ///
    /// The engine turns some of the work's errors into notes. It must not do that to Ctrl-C, which is raised here.
    pub fn lend<T: Send>(
        &self,
        py: Python,
        engine: impl FnOnce(&mut dyn Work, &Cell<usize>) -> T + Send,
    ) -> PyResult<T> {
        let collect = py.import("gc")?.getattr("collect")?.unbind();
        let collector = PausedCollector::new(py);
        let collect = collector.was_enabled.then_some(&collect);
        let (outcome, interrupt) = py.detach(|| {
            let current = &Cell::new(0);
            let mut work = Lent { callables: self, current, collect, gil: None, frees_results: false, interrupt: None };
            (engine(&mut work, current), work.interrupt.take())
        });
        interrupt.map_or(Ok(outcome), Err)
    }
}

struct PausedCollector<'py> {
    was_enabled: bool,
    _attached: Python<'py>,
}

impl<'py> PausedCollector<'py> {
    fn new(py: Python<'py>) -> Self {
        // SAFETY: the thread is attached.
        Self { was_enabled: unsafe { ffi::PyGC_Disable() } != 0, _attached: py }
    }
}

impl Drop for PausedCollector<'_> {
    fn drop(&mut self) {
        if self.was_enabled {
            // SAFETY: the thread is attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}

/// The GIL, held between two calls from the engine, which `Python::attach` cannot span.
struct Gil(ffi::PyGILState_STATE);

impl Gil {
    fn take() -> Self {
        // SAFETY: this thread has called in from Python, which is waiting for it. `Drop` gives the lock back.
        Self(unsafe { ffi::PyGILState_Ensure() })
    }
}

impl Drop for Gil {
    fn drop(&mut self) {
        // SAFETY: it pairs with `take`, on the same thread, and each `attach` since then has ended.
        unsafe { ffi::PyGILState_Release(self.0) };
    }
}

struct Lent<'a> {
    callables: &'a Callables,
    current: &'a Cell<usize>,
    /// `gc.collect`, unless the user has turned the collector off.
    collect: Option<&'a Py<PyAny>>,
    gil: Option<Gil>,
    /// Whether the work has returned an object that may take time to free.
    frees_results: bool,
    /// An exception that is meant to end the program, such as `KeyboardInterrupt`. Nothing is called after it.
    interrupt: Option<PyErr>,
}

impl Lent<'_> {
    fn attached<T>(&mut self, calls: impl FnOnce(Python, &mut Self) -> PyResult<T>) -> Outcome<T> {
        if self.interrupt.is_some() {
            return Err("it was interrupted".into());
        }
        Python::attach(|py| {
            let outcome = calls(py, self);
            let interrupt = outcome.as_ref().err().filter(|error| !error.is_instance_of::<PyException>(py));
            self.interrupt = interrupt.map(|error| error.clone_ref(py));
            Ok(outcome?)
        })
    }

    fn call<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let work = self.callables.work.bind(py);
        match self.callables.candidates.get(self.current.get()) {
            Some(candidate) => work.call1((candidate,)),
            None => work.call0(),
        }
    }
}

impl Work for Lent<'_> {
    fn sample(&mut self, calls: usize, stop: Stop) -> Outcome {
        let mut gil = self.gil.take();
        let last = self.attached(|py, this| {
            (1..calls).try_for_each(|_| this.call(py).map(drop))?;
            this.call(py).map(Bound::unbind)
        })?;
        // On a device, `stop` may wait. On the host it reads the clock, and letting go would be timed.
        drop(gil.take_if(|_| !self.callables.is_on_host));
        let stopped = stop(Vec::new());
        Python::attach(|py| {
            let last = last.into_bound(py);
            self.frees_results |=
                !(last.is_none() || last.is_instance_of::<PyInt>() || last.is_instance_of::<PyFloat>());
        });
        Ok(stopped?)
    }

    fn reset(&mut self) -> Outcome {
        let Some(reset) = &self.callables.reset else { return Ok(()) };
        self.attached(|py, _| reset.bind(py).call0().map(drop))
    }

    fn has_reset(&self) -> bool {
        self.callables.reset.is_some()
    }

    /// Freeing a tensor gives its memory back to a pool, which takes none of a device's time.
    fn can_batch(&self) -> bool {
        !(self.has_reset() || self.callables.is_on_host && self.frees_results)
    }

    fn between_rounds(&mut self) -> Outcome {
        self.gil = None;
        self.attached(|py, this| {
            py.check_signals()?;
            // All that the work has made since the last time is in the youngest generation.
            this.collect.map_or(Ok(()), |collect| collect.bind(py).call1((0,)).map(drop))
        })
    }

    fn before_sample(&mut self) {
        self.gil.get_or_insert_with(Gil::take);
    }

    fn advice(&self) -> Advice {
        Advice {
            name_the_stream: "launch it on the current stream, or name its stream with `on=`. For the CPU, that is `Host`",
            join_the_streams: "make that stream wait for the timed one first, and the timed one wait for it last. \
                If all of the work runs there, name that stream with `on=`",
        }
    }
}
