//! The collector's account of one thread: its totals, and its spans that the device has yet to finish.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use base::error;
use device::api::{Mark, Timed};

use super::call::{Entry, Span};
use super::log::{Log, MAX_COMMANDS, Written};
use super::overlap;
use super::places::Place;
use super::session::Session;
use super::tally::{Left, Pending, Tally};
use super::timeline::Timeline;
use super::totals::{Call, Weighted};
use super::trace::{Trace, Track};

/// One stream's spans, in the order in which they finish. Each has whether to look for spans that overlap with it.
struct Lane {
    stream: Option<u32>,
    spans: VecDeque<(Pending, bool)>,
}

pub(super) struct Ledger {
    index: usize,
    log: Arc<Log>,
    pub tally: Tally,
    /// An empty list, for the log to go on in.
    spare: Vec<Entry>,
    track: Track,
    /// Each context's.
    lanes: Vec<Vec<Lane>>,
    commands: VecDeque<(Call, Box<dyn Timed>)>,
    last_close: Option<Instant>,
}

/// What all ledgers write to.
pub(super) struct Shared<'a> {
    pub session: &'a Session,
    /// Each context's.
    pub timelines: &'a mut [Timeline],
    pub trace: Option<&'a mut Trace>,
}

impl Ledger {
    pub fn new(index: usize, log: Arc<Log>, epoch: u32) -> Self {
        let (spare, lanes, commands, last_close) = Default::default();
        Self {
            index,
            log,
            tally: Tally { epoch, rows: Vec::new() },
            spare,
            track: Track::new(0),
            lanes,
            commands,
            last_close,
        }
    }

    /// Empties the log. Calls that are written from now on are of `epoch`.
    pub fn take(&mut self, epoch: u32) -> Written {
        self.log.take(std::mem::take(&mut self.spare), epoch)
    }

    pub fn book(&mut self, mut written: Written, to: &mut Shared) {
        let count = written.entries.len();
        for entry in written.entries.drain(..) {
            if let (Some(trace), Entry::Closed(closed)) = (&mut to.trace, &entry) {
                let times_ns = closed.times.map(|moment| to.session.ns_at(moment));
                trace.host_slice(&mut self.track, &closed.call, closed.traced_around, times_ns);
            }
            match self.tally.book(entry) {
                None => {}
                Some(Left::Span(place, pending)) => self.await_span(to.session, place, pending),
                Some(Left::Command(call, command)) => self.commands.push_back((call, command)),
                Some(Left::Anchor(context, mark, queued_ns)) => to.timelines[context].add_anchor(mark, queued_ns),
                Some(Left::Joined(track, name)) => {
                    self.track = Track::new(track);
                    if let Some(trace) = &mut to.trace {
                        trace.name_track(track, format!("thread {}", name.unwrap_or_else(|| track.to_string())));
                    }
                }
            }
        }
        self.tally.extend(&written.overflow);
        if let Some(trace) = &mut to.trace {
            trace.outrun += written.left_out;
        }
        // The room that a burst took is given back once it has passed.
        written.entries.shrink_to((4 * count).max(1 << 14));
        self.spare = written.entries;
    }

    fn await_span(&mut self, session: &Session, place: Place, pending: Pending) {
        let (calls, closed) = (self.tally.totals(pending.call.row).map_or(0, |totals| totals.chosen), pending.times[1]);
        let is_watched = overlap::is_watched(session.began, self.last_close.replace(closed), closed, calls);
        self.lanes.resize_with(self.lanes.len().max(place.context + 1), Vec::new);
        let lanes = &mut self.lanes[place.context];
        let lane = match lanes.iter().position(|lane| lane.stream == place.stream) {
            Some(known) => &mut lanes[known],
            None => lanes.push_mut(Lane { stream: place.stream, spans: VecDeque::new() }),
        };
        lane.spans.push_back((pending, is_watched));
    }

    /// Books the spans and commands that have finished. It never waits.
    pub fn read(&mut self, to: &mut Shared) {
        for context in 0..self.lanes.len() {
            let (mut lanes, mut spare) = (std::mem::take(&mut self.lanes[context]), Vec::new());
            if !lanes.is_empty() {
                let timebase = to.timelines[context].context.timebase.clone();
                timebase.reading(&mut || {
                    for lane in &mut lanes {
                        self.read_lane(lane, context, to, &mut spare);
                    }
                });
            }
            lanes.retain(|lane| !lane.spans.is_empty());
            self.lanes[context] = lanes;
            self.log.give_back(context, &mut spare);
        }
        self.log.unfinished.store(self.lanes.iter().flatten().map(|lane| lane.spans.len()).sum(), Ordering::Relaxed);
        self.read_commands();
    }

    fn read_lane(&mut self, lane: &mut Lane, context: usize, to: &mut Shared, spare: &mut Vec<Box<dyn Mark>>) {
        let is_beside_others = to.timelines[context].context.streams.load(Ordering::Relaxed) > 1;
        let marks_ns = to.timelines[context].context.timebase.span_cost_ns();
        while let Some(ns) = lane.spans.front().and_then(|(it, _)| it.span.stop.ns_after(&*it.span.start).transpose())
            && let Some((Pending { call, times: [opened, closed], span, split }, is_watched)) = lane.spans.pop_front()
        {
            let ns = ns.and_then(|ns| u64::try_from(ns).map_err(|_| error!("the timestamps ran backward")));
            // One poll of a call may well submit nothing.
            let ns = ns
                .and_then(|ns| if split.is_none() { span.stop.check_span(&*span.start).map(|()| ns) } else { Ok(ns) });
            if let (Ok(ns), Some(totals), true) = (&ns, self.tally.current(&call), span.had_begun) {
                let host_ns = (closed - opened).as_nanos() as f64;
                if (*ns as f64 - host_ns).abs() <= marks_ns + 0.1 * host_ns {
                    totals.followed.add(Weighted::of(*ns, call.weight));
                }
            }
            self.tally.add_span(&call, closed, &ns, split);
            self.check_nesting(&call, &span);
            let marks = match (ns, lane.stream) {
                (Ok(ns), Some(stream)) if to.trace.is_some() || (is_beside_others && is_watched) => {
                    self.put_on_timeline(to, (context, stream), &call, span, ns)
                }
                _ => [Some(span.start), Some(span.stop)],
            };
            spare.extend(marks.into_iter().flatten().filter(|mark| mark.is_reusable()));
        }
    }

    fn read_commands(&mut self) {
        while let Some(ns) = self.commands.front().and_then(|(_, command)| command.busy_ns().transpose())
            && let Some((call, command)) = self.commands.pop_front()
        {
            let Some(totals) = self.tally.current(&call) else { continue };
            totals.busy_caution = totals.busy_caution.or(command.caution());
            match ns {
                Ok(ns) => totals.busy.add(Weighted::of(ns, call.weight)),
                Err(cause) => totals.busy_failure = Some(cause.to_string()),
            }
        }
        for (call, _) in self.commands.split_off(MAX_COMMANDS.min(self.commands.len())) {
            if let Some(totals) = self.tally.current(&call) {
                totals.busy_failure =
                    Some(format!("more than {MAX_COMMANDS} tracked commands were unfinished at once"));
            }
        }
    }

    /// Waits for everything that is pending, and books it. A failure shows when the span or command is read.
    pub fn wait(&mut self, to: &mut Shared) {
        for (pending, _) in self.lanes.iter().flatten().flat_map(|lane| &lane.spans) {
            let _ = pending.span.stop.wait();
        }
        for (_, command) in &self.commands {
            command.wait();
        }
        self.read(to);
        // On a device that has failed, a span may look unfinished for ever, and only a wait says why.
        for (Pending { call, times: [_, closed], span, split }, _) in
            self.lanes.drain(..).flatten().flat_map(|lane| lane.spans)
        {
            if let Err(cause) = span.stop.wait() {
                self.tally.add_span(&call, closed, &Err(cause), split);
            }
        }
    }

    pub fn reset(&mut self, epoch: u32) {
        self.commands.clear();
        self.tally.reset(epoch);
    }

    fn check_nesting(&mut self, call: &Call, span: &Span) {
        let Some((totals, ticks)) = self.tally.current(call).zip(span.ticks_if_unordered()) else { return };
        totals.check_inner_ticks(call.number, ticks);
        if let Some(outer) = call.outer {
            self.tally.totals_mut(outer.row).add_inner_ticks(outer.call, ticks);
        }
    }

    /// Returns the marks that the timeline has no more use for.
    fn put_on_timeline(
        &self,
        to: &mut Shared,
        (context, stream): (usize, u32),
        call: &Call,
        span: Span,
        ns: u64,
    ) -> [Option<Box<dyn Mark>>; 2] {
        let (timeline, is_unordered) = (&mut to.timelines[context], span.ticks_if_unordered().is_some());
        let Span { start, stop, queued_ns, traced_around, .. } = span;
        let (placed, marks) = timeline.place(start, stop, ns, to.session);
        let Some(placed) = placed else { return marks };
        if call.epoch >= self.tally.epoch {
            timeline.overlaps.add(placed.start_ns, placed.start_ns + placed.length_ns, stream, call.row);
        }
        if let Some(trace) = &mut to.trace {
            let (key, times_ns) =
                ((timeline.context.device, stream, self.index), timeline.on_host_clock(placed, queued_ns));
            trace.device_slice(key, call, (traced_around, is_unordered), times_ns);
        }
        marks
    }
}
