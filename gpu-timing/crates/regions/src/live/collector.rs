//! The one owner of a session's totals and timeline. A thread of ours keeps it up to date, and so does whoever asks it
//! for figures.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use base::ProfileReport;
use device::api::Flush;

use super::attribution::Attribution;
use super::ledger::{Ledger, Shared};
use super::log::Written;
use super::report::{self, Sum};
use super::session::Session;
use super::timeline::Timeline;
use super::trace::{Event, Trace};

pub(super) struct Collector {
    session: Arc<Session>,
    epoch_began: Instant,
    ledgers: Vec<Ledger>,
    /// Each context's.
    timelines: Vec<Timeline>,
    attribution: Option<Attribution>,
    pub trace: Option<Trace>,
}

impl Collector {
    pub fn new(session: Arc<Session>, attribution: Option<Attribution>) -> Self {
        let trace = session.has_timeline.then(|| Trace::new(session.clone()));
        Self { session, epoch_began: Instant::now(), ledgers: Vec::new(), timelines: Vec::new(), attribution, trace }
    }

    /// Books all that has been written and has finished. It never waits.
    pub fn collect(&mut self, flush: Flush) {
        let written = self.take(0);
        self.book(written);
        self.each_ledger(Ledger::read);
        self.if_traced(|attribution, to| attribution.collect(to, flush));
    }

    /// Empties the logs, and moves on by this many epochs.
    fn take(&mut self, epochs: u32) -> Vec<Written> {
        // Held throughout, so that no thread joins in between. The logs go first: a call of the new epoch among those of
        // the old would lose its count and keep its span.
        let (known, epoch) = (self.session.known(), self.session.epoch.load(Ordering::Relaxed));
        for (index, (log, _)) in known.logs.iter().enumerate().skip(self.ledgers.len()) {
            self.ledgers.push(Ledger::new(index, log.clone(), epoch));
        }
        let written = self.ledgers.iter_mut().map(|ledger| ledger.take(epoch + epochs)).collect();
        self.session.epoch.store(epoch + epochs, Ordering::Release);
        self.timelines.extend(known.places.contexts.iter().skip(self.timelines.len()).cloned().map(Timeline::new));
        written
    }

    fn book(&mut self, written: Vec<Written>) {
        let mut written = written.into_iter();
        self.each_ledger(|ledger, to| ledger.book(written.next().unwrap_or_default(), to));
    }

    fn each_ledger(&mut self, mut change: impl FnMut(&mut Ledger, &mut Shared)) {
        let to = &mut Shared { session: &self.session, timelines: &mut self.timelines, trace: self.trace.as_mut() };
        for ledger in &mut self.ledgers {
            change(ledger, to);
        }
    }

    pub fn if_traced(&mut self, change: impl FnOnce(&mut Attribution, &mut Shared)) {
        if let Some(attribution) = &mut self.attribution {
            change(attribution, &mut Shared { session: &self.session, timelines: &mut [], trace: self.trace.as_mut() });
        }
    }

    pub fn reset(&mut self) {
        let (written, epoch) = (self.take(1), self.session.epoch.load(Ordering::Relaxed));
        self.epoch_began = Instant::now();
        self.book(written);
        self.each_ledger(|ledger, _| ledger.reset(epoch));
        self.if_traced(|attribution, _| attribution.reset(epoch));
        for timeline in &mut self.timelines {
            timeline.overlaps.clear();
        }
    }

    /// The span of the latest timed call in the rows of this name.
    pub fn last(&self, name: &str) -> Option<Duration> {
        let (rows, mut latest) = (self.session.known().tree.named(name), None);
        for (row, device) in rows {
            let traced = self.attribution.as_ref().and_then(|it| Some(&it.figures.rows.get(row)?.totals));
            for totals in self.ledgers.iter().filter_map(|ledger| ledger.tally.totals(row)).chain(traced) {
                latest = latest.max(totals.last.map(|last| (last, device)));
            }
        }
        let ((_, raw_ns), device) = latest?;
        let device = self.session.known().places.devices[device].clone();
        report::corrected(raw_ns, &device.calibration(false)).map(Duration::from_nanos)
    }

    pub fn report(&mut self, is_final: bool) -> ProfileReport {
        let mut sum = Sum::new(self.epoch_began.elapsed(), self.trace.as_ref().map(Trace::notes).unwrap_or_default());
        for ledger in &self.ledgers {
            sum.add(&ledger.tally);
        }
        for timeline in &mut self.timelines {
            sum.overlapping.extend(timeline.overlaps.rows());
        }
        sum.into_report(&self.session, self.attribution.as_mut().map(|it| &mut it.figures), is_final)
    }

    /// Waits for every span. Returns the report, and the rest of the timeline.
    pub fn finish(mut self) -> (ProfileReport, Vec<Event>) {
        self.collect(Flush::No);
        self.if_traced(Attribution::finish);
        for timeline in &self.timelines {
            timeline.wait();
        }
        self.each_ledger(Ledger::wait);
        (self.report(true), self.trace.as_mut().map(Trace::take).unwrap_or_default())
    }
}
