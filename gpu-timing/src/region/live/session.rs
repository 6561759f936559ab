//! The one running profile, which threads join as they open regions.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::budget::Budget;
use super::ledger::{Ledger, SharedLedger};
use super::places::Places;
use super::report;
use super::trace::{Trace, TraceSink};
use super::tree::Tree;
use crate::device::timebase;
use crate::error::{Result, bail, lock};
use crate::region::record::ProfileReport;

/// The running session's id, or 0 while regions are off.
static ON: AtomicU64 = AtomicU64::new(0);
static RUNNING: Mutex<Option<Arc<Session>>> = Mutex::new(None);

#[inline]
pub(crate) fn is_on() -> bool {
    running_id() != 0
}

#[inline]
pub(super) fn running_id() -> u64 {
    ON.load(Ordering::Relaxed)
}

pub(super) fn running() -> Option<Arc<Session>> {
    lock(&RUNNING).clone()
}

pub(super) struct Session {
    pub id: u64,
    pub began: Instant,
    /// How many resets there have been. A call counts only if it opens and is collected between the same two.
    pub epoch: AtomicU32,
    pub epoch_began: Mutex<Instant>,
    pub budget: Option<Budget>,
    pub trace: Option<Trace>,
    pub tree: Mutex<Tree>,
    pub places: Mutex<Places>,
    ledgers: Mutex<Vec<(Arc<SharedLedger>, Claim)>>,
}

/// A ledger is in use for as long as a thread holds a clone of its claim.
pub(super) type Claim = Arc<()>;

impl Session {
    /// A ledger, and the claim to it. That of a thread that has ended is used again, pending spans and all.
    pub fn join(&self) -> (Arc<SharedLedger>, Claim) {
        let mut ledgers = lock(&self.ledgers);
        let index = ledgers.iter().position(|(_, claim)| Arc::strong_count(claim) == 1).unwrap_or_else(|| {
            let ledger = Ledger::new(ledgers.len(), self.epoch.load(Ordering::Relaxed));
            ledgers.push((Arc::new(SharedLedger::new(ledger)), Arc::default()));
            ledgers.len() - 1
        });
        ledgers[index].clone()
    }

    pub fn ledgers(&self) -> Vec<Arc<SharedLedger>> {
        lock(&self.ledgers).iter().map(|(ledger, _)| ledger.clone()).collect()
    }

    /// The ledgers go first. A call of the new epoch in a ledger of the old one would lose its count and keep its span.
    fn next_epoch(&self) {
        // Held throughout, so that no thread joins and no other reset runs meanwhile.
        let ledgers = lock(&self.ledgers);
        let epoch = self.epoch.load(Ordering::Relaxed) + 1;
        ledgers.iter().for_each(|(ledger, _)| ledger.lock().reset(epoch));
        *lock(&self.epoch_began) = Instant::now();
        self.epoch.store(epoch, Ordering::Release);
    }

    pub fn ns_at(&self, moment: Instant) -> i64 {
        moment.duration_since(self.began).as_nanos() as i64
    }
}

/// Regions are on for as long as this lives.
pub(crate) struct Recording(Arc<Session>);

impl Recording {
    /// `open_trace` is called only once it is sure that no other profile is running, and may be writing that file.
    pub fn start(budget: Option<f64>, open_trace: impl FnOnce() -> Result<Option<Box<dyn TraceSink>>>) -> Result<Self> {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let mut running = lock(&RUNNING);
        if running.is_some() {
            bail!("a profile is already running, and a process has one at a time: share it, or finish it first");
        }
        let (trace, began) = (open_trace()?.map(Trace::new), Instant::now());
        let session = Arc::new(Session {
            id: LAST_ID.fetch_add(1, Ordering::Relaxed) + 1,
            began,
            epoch: AtomicU32::new(0),
            epoch_began: Mutex::new(began),
            budget: budget.map(|share| Budget::new(share, began)),
            trace,
            tree: Mutex::default(),
            places: Mutex::default(),
            ledgers: Mutex::default(),
        });
        *running = Some(session.clone());
        ON.store(session.id, Ordering::Relaxed);
        Ok(Self(session))
    }

    /// Runs `work` with regions off.
    #[cfg(feature = "harness")]
    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        ON.store(0, Ordering::Relaxed);
        let output = work();
        ON.store(self.0.id, Ordering::Relaxed);
        output
    }

    /// Books all that has finished.
    fn collect(&self) {
        let collect = || self.0.ledgers().iter().for_each(|ledger| ledger.lock().collect(&self.0, usize::MAX));
        collect();
        // With no ledger locked, so that no region waits with us.
        if timebase::wait_for_needed_checks() {
            collect();
        }
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.collect();
        let mut sum = report::Sum::default();
        self.0.ledgers().iter().for_each(|ledger| sum.add(&ledger.lock()));
        sum.into_report(&self.0, false)
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.collect();
        let rows = lock(&self.0.tree).named(name);
        let latest = |ledger: &Arc<SharedLedger>| {
            let ledger = ledger.lock();
            rows.iter().filter_map(|&(row, device)| Some((ledger.totals(row)?.last?, device))).max()
        };
        let ((_, raw_ns), device) = self.0.ledgers().iter().filter_map(latest).max()?;
        let device = lock(&self.0.places).device(device);
        report::corrected(raw_ns, &device.calibration(false)).map(Duration::from_nanos)
    }

    pub fn reset(&self) {
        self.0.next_epoch();
        let contexts = lock(&self.0.places).contexts();
        contexts.iter().for_each(|context| lock(&context.timeline).overlaps.clear());
    }

    /// Turns regions off and waits for every span. The result is that of writing the trace.
    pub fn finish(self) -> (ProfileReport, Result<()>) {
        ON.store(0, Ordering::Relaxed);
        let session = &self.0;
        // Taken first, so that a thread that closes a region now does not wait with us.
        let ledgers: Vec<_> = session.ledgers().iter().map(|ledger| ledger.lock().end()).collect();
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
        ON.store(0, Ordering::Relaxed);
        // Threads keep the session until their next region, and must not keep the driver's objects with it.
        self.0.ledgers().iter().for_each(|ledger| drop(ledger.lock().end()));
        *lock(&self.0.places) = Places::default();
        *lock(&RUNNING) = None;
    }
}
