//! One thread's totals, and its spans that the device has yet to finish.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use base::{Error, Result, error, lock};
use device::api::Mark;
use device::api::command::Timed;

use super::call::{Call, Span, Untimed};
use super::overlap;
use super::places::{Context, Place};
use super::session::Session;
use super::split::Split;
use super::totals::{Totals, Weighted};
use super::tree::RowId;

pub(super) const MAX_SPANS: usize = 8192;
pub(super) const MAX_COMMANDS: usize = 16384;
/// Asking about an unfinished span costs as much as reading a finished one, so spans are collected in batches.
const BATCH: usize = 16;
const LONGEST_BETWEEN_BATCHES: Duration = Duration::from_millis(1);
/// The most that one close collects from one stream, which bounds its delay.
const MOST_IN_PASSING: usize = 256;
const CROWDED: &str = "the host was more than 8192 regions ahead of the device";

struct Pending {
    /// Whether to look for spans that overlap with it.
    is_watched: bool,
    call: Call,
    closed: Instant,
    span: Span,
    /// If the span is one poll's.
    split: Option<Arc<Split>>,
}

struct InContext {
    context: Arc<Context>,
    /// Marks that have been read, and can be queued again.
    spare: Vec<Box<dyn Mark>>,
    /// Each stream's spans, in the order in which they finish.
    lanes: Vec<(Option<u32>, VecDeque<Pending>)>,
}

/// Only a report ever contends with a ledger's own thread. This lock is let go by a plain store, where a
/// `Mutex` needs a second atomic exchange in every call.
pub(super) type SharedLedger = spin::mutex::SpinMutex<Ledger, spin::relax::Yield>;

#[derive(Default)]
pub(super) struct Ledger {
    pub index: usize,
    epoch: u32,
    has_ended: bool,
    /// Where the calls of its last thread left off.
    pub last_call: u64,
    pub rows: Vec<Option<Box<Totals>>>,
    contexts: Vec<Option<InContext>>,
    spans: usize,
    commands: VecDeque<(RowId, u64, Box<dyn Timed>)>,
    since_batch: usize,
    last_batch: Option<Instant>,
    last_close: Option<Instant>,
}

#[inline]
fn totals_of(rows: &mut Vec<Option<Box<Totals>>>, row: RowId) -> &mut Totals {
    if row >= rows.len() {
        rows.resize(row + 1, None);
    }
    rows[row].get_or_insert_default()
}

impl Ledger {
    pub fn new(index: usize, epoch: u32) -> Self {
        Self { index, epoch, ..Self::default() }
    }

    pub fn totals(&self, row: RowId) -> Option<&Totals> {
        self.rows.get(row)?.as_deref()
    }

    /// Counts a call that has no row in which to be timed.
    #[cold]
    pub fn refuse(&mut self, row: RowId, reason: &str) {
        let totals = totals_of(&mut self.rows, row);
        (totals.calls, totals.has_closed) = (totals.calls + 1, true);
        totals.add_untimed(reason, 1);
    }

    /// Counts a call, and returns its row's totals unless a reset fell inside it.
    #[inline(always)]
    fn count(&mut self, call: &Call) -> Option<&mut Totals> {
        if call.epoch < self.epoch {
            self.refuse(call.row, "the call began before the profile was reset");
            return None;
        }
        let totals = totals_of(&mut self.rows, call.row);
        (totals.calls, totals.has_closed) = (totals.calls + 1, true);
        Some(totals)
    }

    #[inline]
    pub fn close_skipped(&mut self, call: &Call) {
        if let Some(totals) = self.count(call) {
            totals.skipped += 1;
            settle_untimed(totals, call);
        }
    }

    #[inline(always)]
    pub fn close_on_host(&mut self, call: &Call, (opened, closed): (Instant, Instant)) {
        if let Some(totals) = self.count(call) {
            let ns = add_host_time(totals, call, closed - opened);
            totals.add_span(ns, call.weight, closed, call.outer);
            totals.settled_call = call.number;
        }
    }

    /// Its span comes from the tracer.
    pub fn close_traced(&mut self, call: &Call, (opened, closed): (Instant, Instant)) {
        self.count(call).map(|totals| add_host_time(totals, call, closed - opened));
    }

    /// The totals for a poll of a call, unless a reset fell inside that call.
    fn current(&mut self, call: &Call) -> Option<&mut Totals> {
        (call.epoch >= self.epoch).then(|| totals_of(&mut self.rows, call.row))
    }

    pub fn add_host_poll(&mut self, call: &Call, (opened, closed): (Instant, Instant), split: Arc<Split>) {
        split.add(self.current(call), call, &Ok((closed - opened).as_nanos() as u64));
    }

    pub fn add_device_poll(
        &mut self,
        session: &Session,
        call: &Call,
        closed: Instant,
        place: Option<Place>,
        span: Result<Span, Untimed>,
        split: Arc<Split>,
    ) {
        if let Some((totals, stream)) = self.current(call).zip(place.and_then(|place| place.stream)) {
            totals.add_stream(stream);
        }
        match span {
            Ok(span) => self.await_span(session, call, closed, place, span, Some(split)),
            Err(Untimed::Failed(cause)) => split.add(self.current(call), call, &Err(cause)),
            Err(Untimed::Crowded) => split.add(self.current(call), call, &Err(Error::new(CROWDED))),
        }
    }

    pub fn close_split(&mut self, call: &Call, host_time: Duration, split: Arc<Split>) {
        if let Some(totals) = self.count(call) {
            add_host_time(totals, call, host_time);
            split.close(totals, call.weight, Instant::now());
        }
    }

    pub fn close_on_device(
        &mut self,
        session: &Session,
        call: &Call,
        (opened, closed): (Instant, Instant),
        place: Option<Place>,
        span: Result<Span, Untimed>,
    ) {
        if let Some(totals) = self.count(call) {
            add_host_time(totals, call, closed - opened);
            place.and_then(|place| place.stream).inspect(|&stream| totals.add_stream(stream));
            match &span {
                Ok(_) => {}
                Err(Untimed::Failed(cause)) => totals.add_untimed(cause.as_str(), 1),
                Err(Untimed::Crowded) => {
                    totals.crowded_weight += call.weight;
                    totals.add_untimed(CROWDED, 1);
                }
            }
            if span.is_err() {
                settle_untimed(totals, call);
            }
        }
        if let Ok(span) = span {
            self.await_span(session, call, closed, place, span, None);
        }
    }

    fn await_span(
        &mut self,
        session: &Session,
        call: &Call,
        closed: Instant,
        place: Option<Place>,
        span: Span,
        split: Option<Arc<Split>>,
    ) {
        let calls = self.totals(call.row).map_or(0, |totals| totals.chosen);
        let is_watched = overlap::is_watched(session.began, self.last_close.replace(closed), closed, calls);
        let Some(place) = place else { return };
        let Some(Some(InContext { lanes, .. })) = self.contexts.get_mut(place.context) else { return };
        let lane = lanes.iter().position(|(stream, _)| *stream == place.stream).unwrap_or_else(|| {
            lanes.push((place.stream, VecDeque::new()));
            lanes.len() - 1
        });
        lanes[lane].1.push_back(Pending { is_watched, call: *call, closed, span, split });
        (self.spans, self.since_batch) = (self.spans + 1, self.since_batch + 1);
        let is_due = self.last_batch.is_none_or(|last| closed > last + LONGEST_BETWEEN_BATCHES);
        if is_due || self.since_batch >= BATCH * lanes.len() {
            self.last_batch = Some(closed);
            self.collect(session, MOST_IN_PASSING);
        }
    }

    /// Admits one more span, and hands out up to two used marks for it.
    pub fn make_room(&mut self, session: &Session, place: Place) -> Result<[Option<Box<dyn Mark>>; 2], Untimed> {
        if self.spans >= MAX_SPANS {
            self.collect(session, MOST_IN_PASSING);
        }
        if self.spans >= MAX_SPANS || self.has_ended {
            return Err(Untimed::Crowded);
        }
        if place.context >= self.contexts.len() {
            self.contexts.resize_with(place.context + 1, || None);
        }
        let InContext { spare, .. } = match &mut self.contexts[place.context] {
            Some(known) => known,
            none => {
                let context = lock(&session.places).context(place.context).ok_or(Untimed::Crowded)?;
                none.insert(InContext { context, spare: Vec::new(), lanes: Vec::new() })
            }
        };
        Ok([spare.pop(), spare.pop()])
    }

    pub fn track(&mut self, session: &Session, row: RowId, epoch: u32, weight: u64, command: Result<Box<dyn Timed>>) {
        if epoch < self.epoch || self.has_ended {
            return;
        }
        self.since_batch += 1;
        if self.since_batch >= 2 * BATCH || self.commands.len() >= MAX_COMMANDS {
            self.collect(session, MOST_IN_PASSING);
        }
        let cause = match command {
            Ok(command) if self.commands.len() < MAX_COMMANDS => {
                return self.commands.push_back((row, weight, command));
            }
            Ok(_) => error!("more than {MAX_COMMANDS} tracked commands were unfinished at once"),
            Err(cause) => cause,
        };
        totals_of(&mut self.rows, row).busy_failure = Some(cause.to_string());
    }

    /// Books up to `most` finished spans from each stream, and as many commands. It never waits.
    pub fn collect(&mut self, session: &Session, most: usize) {
        self.since_batch = 0;
        let Self { index, epoch, rows, contexts, spans, .. } = self;
        for InContext { context, spare, lanes } in contexts.iter_mut().flatten() {
            if lanes.iter().all(|(_, lane)| lane.is_empty()) {
                continue;
            }
            let has_others = context.streams.load(Ordering::Relaxed) > 1;
            context.timebase.reading(&mut || {
                for (stream, lane) in lanes.iter_mut() {
                    for _ in 0..most {
                        let read = |pending: &Pending| pending.span.stop.ns_after(&*pending.span.start).transpose();
                        let Some(ns) = lane.front().and_then(read) else { break };
                        let Some(Pending { is_watched, call, closed, span, split }) = lane.pop_front() else { break };
                        *spans -= 1;
                        let ns = ns.and_then(|ns| u64::try_from(ns).map_err(|_| error!("the timestamps ran backward")));
                        let counts = call.epoch >= *epoch;
                        if counts {
                            book(totals_of(rows, call.row), &call, closed, &ns, split);
                            check_nesting(rows, &call, &span);
                        }
                        let marks = match (ns, *stream) {
                            (Ok(ns), Some(stream)) if session.trace.is_some() || (has_others && is_watched) => {
                                put_on_timeline(context, session, (*index, stream), &call, counts, span, ns)
                            }
                            _ => [Some(span.start), Some(span.stop)],
                        };
                        spare.extend(marks.into_iter().flatten().filter(|mark| mark.is_reusable()));
                    }
                }
            });
            if lanes.len() > BATCH {
                lanes.retain(|(_, lane)| !lane.is_empty());
            }
        }
        for _ in 0..most {
            let Some(ns) = self.commands.front().and_then(|(.., command)| command.busy_ns().transpose()) else { break };
            let Some((row, weight, command)) = self.commands.pop_front() else { break };
            let totals = totals_of(&mut self.rows, row);
            totals.busy_caution = totals.busy_caution.or(command.caution());
            match ns {
                Ok(ns) => totals.busy.add(Weighted::of(ns, weight)),
                Err(cause) => totals.busy_failure = Some(cause.to_string()),
            }
        }
    }

    /// Waits for everything that is pending, and books it. A failure shows when the span or command is read.
    pub fn wait(&mut self, session: &Session) {
        for InContext { context, lanes, .. } in self.contexts.iter().flatten() {
            lock(&context.timeline).wait();
            for pending in lanes.iter().flat_map(|(_, lane)| lane) {
                let _ = pending.span.stop.wait();
            }
        }
        self.commands.iter().for_each(|(.., command)| command.wait());
        self.collect(session, usize::MAX);
        // On a device that has failed, a span may look unfinished for ever, and only a wait says why.
        let left = self.contexts.iter_mut().flatten().flat_map(|context| &mut context.lanes).flat_map(|(_, lane)| lane);
        for Pending { call, closed, span, split, .. } in left.filter(|pending| pending.call.epoch >= self.epoch) {
            if let Err(cause) = span.stop.wait() {
                book(totals_of(&mut self.rows, call.row), call, *closed, &Err(cause), split.take());
            }
        }
    }

    pub fn reset(&mut self, epoch: u32) {
        self.epoch = epoch;
        self.commands.clear();
        for totals in self.rows.iter_mut().flatten() {
            **totals = Totals { has_closed: totals.has_closed, ..Totals::default() };
        }
    }

    /// Takes the contents, and leaves a ledger that keeps none of the driver's objects.
    pub fn end(&mut self) -> Self {
        std::mem::replace(self, Self { has_ended: true, ..Self::default() })
    }
}

fn check_nesting(rows: &mut Vec<Option<Box<Totals>>>, call: &Call, span: &Span) {
    let Some(ticks) = span.ticks_if_unordered() else { return };
    totals_of(rows, call.row).check_inner_ticks(call.number, ticks);
    call.outer.inspect(|outer| totals_of(rows, outer.row).add_inner_ticks(outer.call, ticks));
}

/// Returns the marks that the timeline has no more use for.
fn put_on_timeline(
    context: &Context,
    session: &Session,
    (ledger, stream): (usize, u32),
    call: &Call,
    counts: bool,
    span: Span,
    ns: u64,
) -> [Option<Box<dyn Mark>>; 2] {
    let is_unordered = span.ticks_if_unordered().is_some();
    let Span { start, stop, queued_ns, traced_around } = span;
    let mut timeline = lock(&context.timeline);
    let (placed, marks) = timeline.place(start, stop, ns);
    let Some(placed) = placed else { return marks };
    if counts {
        timeline.overlaps.add(placed.start_ns, placed.start_ns + placed.length_ns, stream, call.row);
    }
    if let Some(trace) = &session.trace {
        let (key, times_ns) = ((context.device, stream, ledger), timeline.on_host_clock(placed, queued_ns));
        trace.device_slice(&session.tree, &session.places, key, call, (traced_around, is_unordered), times_ns);
    }
    marks
}

#[inline]
fn add_host_time(totals: &mut Totals, call: &Call, time: Duration) -> u64 {
    let ns = time.as_secs() * 1_000_000_000 + u64::from(time.subsec_nanos());
    totals.chosen += 1;
    totals.host.add(Weighted::of(ns, call.weight));
    ns
}

#[inline]
fn settle_untimed(totals: &mut Totals, call: &Call) {
    totals.settled_call = totals.settled_call.max(call.number);
    // An empty share says that the outer row holds time that may be unknown.
    if let Some(outer) = call.outer.filter(|outer| totals.shares.iter().all(|share| share.outer.row != outer.row)) {
        totals.share(outer);
    }
}

fn book(totals: &mut Totals, call: &Call, closed: Instant, ns: &Result<u64>, split: Option<Arc<Split>>) {
    if let Some(split) = split {
        return split.add(Some(totals), call, ns);
    }
    match ns {
        Ok(ns) => {
            totals.add_span(*ns, call.weight, closed, call.outer);
            totals.settled_call = totals.settled_call.max(call.number);
        }
        Err(cause) => {
            totals.add_untimed(cause.as_str(), 1);
            settle_untimed(totals, call);
        }
    }
}
