//! Who hears of a run's progress.

use std::ops::ControlFlow;

use report::Run;
use results::StateId;

/// Follows a suite's run, and may cancel it. See [`Suite::run_observed`](crate::Suite::run_observed).
#[allow(unused_variables)]
pub trait Observer {
    /// `state` is next. Of the run's `total` states, `done` came before it. A state counts once for each repeat.
    fn starting(&mut self, state: &StateId, done: usize, total: usize) {}

    /// Gives the results so far. It is called before each measurement, and every 50 ms while a worker is busy.
    ///
    /// `Break` cancels the run, which keeps the states that are finished.
    fn poll(&mut self, so_far: &Run) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// Hears nothing, and never cancels.
impl Observer for () {}
