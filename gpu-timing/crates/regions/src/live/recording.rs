//! Starts, reads and finishes a session.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base::{ProfileReport, Result, lock};
use device::api::Flush;

use super::attribution::Attribution;
use super::collector::Collector;
use super::launches::Entry;
use super::listener::Listener;
use super::running::{self, OFF, Scope};
use super::session::{Method, Session};
use super::ticker::Ticker;
use super::trace::Event;
use super::{exit, thread};

const BETWEEN_COLLECTIONS: Duration = Duration::from_millis(25);
/// A tracer hands over full buffers by itself. Asking for the rest takes its locks, so it is done seldom.
const BETWEEN_FLUSHES: Duration = Duration::from_millis(500);

/// Regions are on for as long as this lives.
pub struct Recording {
    session: Arc<Session>,
    scope: Scope,
    /// It is taken out to finish.
    collector: Arc<Mutex<Option<Collector>>>,
    ticker: Option<Ticker>,
}

type Started = (Arc<Mutex<Option<Collector>>>, Ticker);

fn start(method: Method) -> Result<(Arc<Session>, Started)> {
    let session = Arc::new(Session::new(method));
    let tracer = method.tracer.map(|kind| (kind.start)(session.began, Arc::new(Listener(session.clone()))));
    let attribution = tracer.transpose()?.map(|tracer| Attribution::new(tracer, method.keeps_outside));
    let collector = Arc::new(Mutex::new(Some(Collector::new(session.clone(), attribution))));
    let (shared, mut flushed) = (collector.clone(), Instant::now());
    let collect = move || {
        let is_due = flushed.elapsed() > BETWEEN_FLUSHES;
        if let Some(collector) = &mut *lock(&shared) {
            collector.collect(if is_due { Flush::Complete } else { Flush::No });
        }
        flushed = if is_due { Instant::now() } else { flushed };
    };
    let ticker = Ticker::start("gpu-timing collector", BETWEEN_COLLECTIONS, Box::new(collect))?;
    session.collector.get_or_init(|| ticker.thread.clone());
    Ok((session, (collector, ticker)))
}

impl Recording {
    /// Records the regions of every thread that has no recording of its own.
    pub fn start(method: Method) -> Result<Self> {
        let (session, (collector, ticker)) = running::begin_in_process(|| start(method))?;
        Ok(Self { session, scope: Scope::Process, collector, ticker: Some(ticker) })
    }

    /// Records this thread's regions alone, and keeps them from the process's recording. It must stay on this thread.
    ///
    /// `None` if this thread has started a recording already, which then keeps its regions.
    pub fn start_on_this_thread(method: Method) -> Result<Option<Self>> {
        if running::was_started_by_this_thread() {
            return Ok(None);
        }
        let (session, (collector, ticker)) = start(method)?;
        Ok(thread::join_own(session.clone()).map(|()| {
            running::begin_on_this_thread(&session);
            Self { session, scope: Scope::Thread, collector, ticker: Some(ticker) }
        }))
    }

    /// Whether the process has a recording that a new one would be refused for.
    pub fn is_running() -> bool {
        running::in_process().is_some()
    }

    /// Has `finish` called, perhaps more than once, if the process exits meanwhile. A forked child forgets the recording,
    /// and must then neither use it nor drop it.
    pub(crate) fn outlive_no_process(&self, finish: Box<dyn Fn() + Send + Sync>) {
        #[cfg(unix)]
        {
            unsafe extern "C" fn forget_in_child() {
                // SAFETY: a child has only the thread that forked.
                if let Some(session) = unsafe { running::forget_in_process() } {
                    thread::forget(session);
                }
            }
            static ONCE: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler is a plain function, which waits for no other thread.
            ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget_in_child)) });
        }
        self.session.at_exit.get_or_init(|| finish);
        exit::come_before("");
    }

    /// Runs `work` with this recording's regions off.
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        self.scope.switch(OFF);
        let output = work();
        self.scope.switch(self.session.id);
        output
    }

    /// Gives `read` the collector, once it has booked all that has finished.
    fn collected<T: Default>(&self, read: impl FnOnce(&mut Collector) -> T) -> T {
        let mut collector = lock(&self.collector);
        let Some(collector) = &mut *collector else { return T::default() };
        collector.collect(Flush::Complete);
        if device::backends::wait_for_checks() {
            collector.collect(Flush::No);
        }
        read(collector)
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.collected(|collector| collector.report(false))
    }

    /// What the timeline has gained since the last time.
    pub(crate) fn take_timeline(&self) -> Vec<Event> {
        lock(&self.collector).as_mut().and_then(|it| Some(it.trace.as_mut()?.take())).unwrap_or_default()
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.collected(|collector| collector.last(name))
    }

    pub fn reset(&self) {
        if let Some(collector) = &mut *lock(&self.collector) {
            collector.reset();
        }
    }

    /// Stops its tracer, once the work so far has run, or starts it again if it can.
    pub(crate) fn set_tracing(&self, on: bool) {
        let Some(launches) = &self.session.launches else { return };
        let Some(collector) = &mut *lock(&self.collector) else { return };
        if !on {
            launches.write(Entry::Tracing(false));
            launches.is_finishing.store(true, Ordering::SeqCst);
            collector.if_traced(Attribution::finish);
        } else if launches.is_finishing.load(Ordering::SeqCst)
            && let Ok(tracer) = (launches.kind.start)(self.session.began, Arc::new(Listener(self.session.clone())))
        {
            collector.if_traced(|attribution, _| attribution.tracer = Some(tracer));
            launches.is_finishing.store(false, Ordering::SeqCst);
            launches.write(Entry::Tracing(true));
        }
    }

    /// Turns regions off, and takes the collector from its thread.
    fn turn_off(&self) -> Option<Collector> {
        if let Some(launches) = &self.session.launches {
            launches.is_finishing.store(true, Ordering::SeqCst);
        }
        self.scope.switch(OFF);
        let logs = self.session.known().logs.clone();
        for (log, _) in logs {
            log.end();
        }
        lock(&self.collector).take()
    }

    /// Turns regions off and waits for every span. Returns the report, and the rest of the timeline.
    pub fn finish(&self) -> (ProfileReport, Vec<Event>) {
        self.turn_off().map(Collector::finish).unwrap_or_default()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        drop(self.ticker.take());
        // Threads keep the session until their next region, and must not keep the driver's objects with it.
        if let Some(mut collector) = self.turn_off() {
            collector.collect(Flush::No);
        }
        let _dropped_unlocked = std::mem::take(&mut self.session.known().places);
        if self.scope == Scope::Thread {
            thread::leave_own();
        }
        self.scope.end();
    }
}
