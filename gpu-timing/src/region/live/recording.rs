//! Starts, reads and finishes a session.

use std::sync::Arc;
use std::time::Duration;

use super::ledger::SharedLedger;
use super::ledgers::Ledgers;
use super::places::Places;
use super::running::{self, OFF, Running, Scope};
use super::session::Session;
use super::trace::{Trace, TraceSink};
use super::{report, thread};
use crate::device::timebase;
use crate::error::{Result, lock};
use crate::region::record::ProfileReport;

/// Regions are on for as long as this lives.
pub(crate) struct Recording {
    session: Arc<Session>,
    ledgers: Arc<Ledgers>,
    scope: Scope,
}

impl Recording {
    /// Records the regions of every thread that has no recording of its own.
    ///
    /// `open_trace` is called only once it is sure that no other profile is running, and may be writing that file.
    pub fn start(budget: Option<f64>, open_trace: impl FnOnce() -> Result<Option<Box<dyn TraceSink>>>) -> Result<Self> {
        let Running { session, ledgers } =
            running::begin_in_process(|| Ok(Session::new(budget, open_trace()?.map(Trace::new))))?;
        Ok(Self { session, ledgers, scope: Scope::Process })
    }

    /// Records this thread's regions alone, and keeps them from the process's recording. It must stay on this thread.
    ///
    /// `None` if this thread has started a recording already, which then keeps its regions.
    #[cfg_attr(not(feature = "harness"), allow(dead_code))]
    pub fn start_on_this_thread() -> Option<Self> {
        if running::was_started_by_this_thread() {
            return None;
        }
        let own = Running::new(Session::new(None, None));
        thread::join_own(own.clone())?;
        running::begin_on_this_thread(&own.session);
        Some(Self { session: own.session, ledgers: own.ledgers, scope: Scope::Thread })
    }

    /// Runs `work` with this recording's regions off.
    #[cfg(feature = "harness")]
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.scope.switch(OFF);
        let output = work();
        self.scope.switch(self.session.id);
        output
    }

    /// Books all that has finished.
    fn collect(&self) {
        let collect = || self.ledgers.all().iter().for_each(|ledger| ledger.lock().collect(&self.session, usize::MAX));
        collect();
        // With no ledger locked, so that no region waits with us.
        if timebase::wait_for_needed_checks() {
            collect();
        }
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.collect();
        let mut sum = report::Sum::default();
        self.ledgers.all().iter().for_each(|ledger| sum.add(&ledger.lock()));
        sum.into_report(&self.session, false)
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.collect();
        let rows = lock(&self.session.tree).named(name);
        let latest = |ledger: &Arc<SharedLedger>| {
            let ledger = ledger.lock();
            rows.iter().filter_map(|&(row, device)| Some((ledger.totals(row)?.last?, device))).max()
        };
        let ((_, raw_ns), device) = self.ledgers.all().iter().filter_map(latest).max()?;
        let device = lock(&self.session.places).device(device);
        report::corrected(raw_ns, &device.calibration(false)).map(Duration::from_nanos)
    }

    pub fn reset(&self) {
        self.ledgers.next_epoch(&self.session);
        let contexts = lock(&self.session.places).contexts();
        contexts.iter().for_each(|context| lock(&context.timeline).overlaps.clear());
    }

    /// Turns regions off and waits for every span. The result is that of writing the trace.
    pub fn finish(self) -> (ProfileReport, Result<()>) {
        self.scope.switch(OFF);
        let session = &self.session;
        // Taken first, so that a thread that closes a region now does not wait with us.
        let ledgers: Vec<_> = self.ledgers.all().iter().map(|ledger| ledger.lock().end()).collect();
        let mut sum = report::Sum::default();
        for mut ledger in ledgers {
            ledger.wait(session);
            sum.add(&ledger);
        }
        (sum.into_report(session, true), session.trace.as_ref().map_or(Ok(()), Trace::finish))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.scope.switch(OFF);
        // Threads keep the session until their next region, and must not keep the driver's objects with it.
        self.ledgers.all().iter().for_each(|ledger| drop(ledger.lock().end()));
        *lock(&self.session.places) = Places::default();
        if self.scope == Scope::Thread {
            thread::leave_own();
        }
        self.scope.end();
    }
}
