//! Starts, reads and finishes a session.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base::record::ProfileReport;
use base::{Result, lock};
use device::api::callbacks;
use device::api::tracer::{Flush, TracerKind};

use super::attribution::Attribution;
use super::ledger::SharedLedger;
use super::ledgers::Ledgers;
use super::listener::Listener;
use super::places::Places;
use super::running::{self, OFF, Running, Scope};
use super::session::Session;
use super::ticker::Ticker;
use super::trace::{Trace, TraceSink};
use super::{report, thread};

const BETWEEN_COLLECTIONS: Duration = Duration::from_millis(25);
/// A tracer hands over full buffers by itself. Asking for the rest takes its locks, so it is done seldom.
const BETWEEN_FLUSHES: Duration = Duration::from_millis(500);

/// How regions are timed.
#[derive(Clone, Copy, Default)]
pub struct Method {
    pub budget: Option<f64>,
    pub tracer: Option<TracerKind>,
    /// Whether traced work that is in no region has a row.
    pub keeps_outside: bool,
}

/// Regions are on for as long as this lives.
pub struct Recording {
    session: Arc<Session>,
    ledgers: Arc<Ledgers>,
    traced: Option<Traced>,
    scope: Scope,
}

struct Traced {
    attribution: Arc<Mutex<Attribution>>,
    _collector: Ticker,
}

impl Method {
    fn start(self, trace: Option<Trace>) -> Result<(Running, Option<Traced>)> {
        let running = Running::new(Session::new(self.budget, self.tracer, trace));
        let Some(kind) = self.tracer else { return Ok((running, None)) };
        let session = running.session.clone();
        let tracer = (kind.start)(session.began, Arc::new(Listener(session.clone())))?;
        *lock(&session.epoch_began) = Instant::now();
        let attribution = Arc::new(Mutex::new(Attribution::new(tracer, self.keeps_outside)));
        let (shared, mut flushed) = (attribution.clone(), Instant::now());
        let collect = move || {
            let is_due = flushed.elapsed() > BETWEEN_FLUSHES;
            lock(&shared).collect(&session, if is_due { Flush::Complete } else { Flush::No });
            flushed = if is_due { Instant::now() } else { flushed };
        };
        let _collector = Ticker::start("gpu-timing records", BETWEEN_COLLECTIONS, Box::new(collect))?;
        Ok((running, Some(Traced { attribution, _collector })))
    }
}

/// Opens a timeline's file.
pub type OpenTrace<'a> = Box<dyn FnOnce() -> Result<Box<dyn TraceSink>> + 'a>;

impl Recording {
    /// Records the regions of every thread that has no recording of its own.
    ///
    /// `open_trace` is called last, so that a profile that cannot start harms no file.
    pub fn start(method: Method, open_trace: Option<OpenTrace>) -> Result<Self> {
        let (Running { session, ledgers }, traced) = running::begin_in_process(|| {
            let (running, traced) = method.start(open_trace.is_some().then(Trace::default))?;
            if let Some((trace, open)) = running.session.trace.as_ref().zip(open_trace) {
                trace.write_to(open()?);
            }
            Ok((running, traced))
        })?;
        Ok(Self { session, ledgers, traced, scope: Scope::Process })
    }

    /// Records this thread's regions alone, and keeps them from the process's recording. It must stay on this thread.
    ///
    /// `None` if this thread has started a recording already, which then keeps its regions.
    pub fn start_on_this_thread(method: Method) -> Result<Option<Self>> {
        if running::was_started_by_this_thread() {
            return Ok(None);
        }
        let (own, traced) = method.start(None)?;
        Ok(thread::join_own(own.clone()).map(|()| {
            running::begin_on_this_thread(&own.session);
            Self { session: own.session, ledgers: own.ledgers, traced, scope: Scope::Thread }
        }))
    }

    /// Whether the process has a recording that a new one would be refused for.
    pub fn is_running() -> bool {
        running::in_process().is_some()
    }

    /// Turns the process's recording off in a forked child, which must then neither use it nor drop it.
    ///
    /// # Safety
    /// The process must have no other thread.
    #[cfg(unix)]
    pub unsafe fn forget_in_child() {
        // SAFETY: the caller's promise.
        unsafe { running::forget_in_process() }.into_iter().for_each(thread::forget);
    }

    fn attribution(&self) -> Option<std::sync::MutexGuard<'_, Attribution>> {
        self.traced.as_ref().map(|traced| lock(&traced.attribution))
    }

    /// Runs `work` with this recording's regions off.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.scope.switch(OFF);
        let output = work();
        self.scope.switch(self.session.id);
        output
    }

    /// Books all that has finished.
    fn collect(&self) {
        let collect = || self.ledgers.all().iter().for_each(|ledger| ledger.lock().collect(&self.session, usize::MAX));
        let ((), has_polled) = callbacks::held_back(collect);
        self.attribution().iter_mut().for_each(|traced| traced.collect(&self.session, Flush::Complete));
        // With no ledger locked, so that no region waits with us.
        if device::backends::wait_for_checks() || has_polled {
            callbacks::held_back(collect);
        }
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.collect();
        let (mut sum, mut traced) = (report::Sum::default(), self.attribution());
        self.ledgers.all().iter().for_each(|ledger| sum.add(&ledger.lock()));
        sum.into_report(&self.session, traced.as_mut().map(|traced| &mut traced.figures), false)
    }

    /// Makes the timeline's file whole, with all that has been collected.
    pub fn flush_trace(&self) {
        self.collect();
        self.session.trace.iter().for_each(Trace::flush);
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.collect();
        let rows = lock(&self.session.tree).named(name);
        let latest = |ledger: &Arc<SharedLedger>| {
            let ledger = ledger.lock();
            rows.iter().filter_map(|&(row, device)| Some((ledger.totals(row)?.last?, device))).max()
        };
        let traced = self.attribution().and_then(|traced| {
            rows.iter().filter_map(|&(row, device)| Some((traced.figures.rows.get(row)?.totals.last?, device))).max()
        });
        let ((_, raw_ns), device) = self.ledgers.all().iter().filter_map(latest).chain(traced).max()?;
        let device = lock(&self.session.places).device(device);
        report::corrected(raw_ns, &device.calibration(false)).map(Duration::from_nanos)
    }

    pub fn reset(&self) {
        // Held throughout, so that no work of the new epoch is booked and then forgotten.
        let mut traced = self.attribution();
        self.ledgers.next_epoch(&self.session);
        traced.iter_mut().for_each(|traced| traced.reset(self.session.epoch.load(Ordering::Acquire)));
        let contexts = lock(&self.session.places).contexts();
        contexts.iter().for_each(|context| lock(&context.timeline).overlaps.clear());
    }

    fn turn_off(&self) {
        self.session.launches.iter().for_each(|launches| launches.is_finishing.store(true, Ordering::SeqCst));
        self.scope.switch(OFF);
    }

    /// Turns regions off and waits for every span. The result is that of writing the trace.
    pub fn finish(&self) -> (ProfileReport, Result<()>) {
        let session = &self.session;
        self.turn_off();
        // Taken first, so that a thread that closes a region now does not wait with us.
        let ledgers: Vec<_> = self.ledgers.all().iter().map(|ledger| ledger.lock().end()).collect();
        let (mut sum, mut traced) = (report::Sum::default(), self.attribution());
        traced.iter_mut().for_each(|traced| traced.finish(session));
        for mut ledger in ledgers {
            ledger.wait(session);
            sum.add(&ledger);
        }
        let report = sum.into_report(session, traced.as_mut().map(|traced| &mut traced.figures), true);
        (report, session.trace.as_ref().map_or(Ok(()), Trace::finish))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.turn_off();
        self.attribution().iter_mut().for_each(|traced| traced.stop());
        drop(self.traced.take());
        // Threads keep the session until their next region, and must not keep the driver's objects with it.
        self.ledgers.all().iter().for_each(|ledger| drop(ledger.lock().end()));
        *lock(&self.session.places) = Places::default();
        if self.scope == Scope::Thread {
            thread::leave_own();
        }
        self.scope.end();
    }
}
