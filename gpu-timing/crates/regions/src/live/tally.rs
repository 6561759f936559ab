//! One thread's totals, by their rows. It needs no device and no file.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::{Error, Result};
use device::api::{Mark, Timed};

use super::call::{Closed, Entry, More, On, Rest, Span, Untimed};
use super::places::Place;
use super::split::Split;
use super::totals::{Call, Totals, Weighted};
use super::tree::RowId;

#[derive(Default)]
pub(super) struct Tally {
    pub epoch: u32,
    pub rows: Vec<Option<Box<Totals>>>,
}

/// A call's span, which its device has yet to give.
pub(super) struct Pending {
    pub call: Call,
    pub times: [Instant; 2],
    pub span: Span,
    /// If the span is one poll's.
    pub split: Option<Arc<Split>>,
}

/// The part of an entry that only the collector can finish.
pub(super) enum Left {
    Span(Place, Pending),
    Command(Call, Box<dyn Timed>),
    Anchor(usize, Box<dyn Mark>, i64),
    Joined(u32, Option<String>),
}

impl Tally {
    pub fn totals(&self, row: RowId) -> Option<&Totals> {
        self.rows.get(row)?.as_deref()
    }

    #[inline]
    pub fn totals_mut(&mut self, row: RowId) -> &mut Totals {
        if row >= self.rows.len() {
            self.rows.resize(row + 1, None);
        }
        self.rows[row].get_or_insert_default()
    }

    /// The totals of a call, unless a reset has fallen inside it.
    pub fn current(&mut self, call: &Call) -> Option<&mut Totals> {
        (call.epoch >= self.epoch).then(|| self.totals_mut(call.row))
    }

    #[inline]
    pub fn book(&mut self, entry: Entry) -> Option<Left> {
        match entry {
            Entry::Closed(Closed { call, times: [opened, closed], rest: Rest::OnHost, .. }) => {
                let totals = self.count(&call)?;
                let ns = add_host_time(totals, &call, closed - opened);
                totals.add_span(ns, call.weight, closed, call.outer);
                totals.settled_call = call.number;
            }
            Entry::Closed(Closed { call, times: [opened, closed], rest: Rest::Traced, .. }) => {
                add_host_time(self.count(&call)?, &call, closed - opened);
            }
            Entry::Closed(Closed { call, times, rest: Rest::More(more), .. }) => {
                return self.book_more(call, times, *more);
            }
            Entry::Skipped(call) => {
                let totals = self.count(&call)?;
                totals.skipped += 1;
                settle_untimed(totals, &call);
            }
            Entry::Refused(row, reason) => self.refuse(row, reason),
            Entry::Ended(call, host_time, split) => {
                let totals = self.count(&call)?;
                add_host_time(totals, &call, host_time);
                split.close(totals, call.weight, Instant::now());
            }
            Entry::Tracked(call, Ok(command)) => return Some(Left::Command(call, command)),
            Entry::Tracked(call, Err(cause)) => self.current(&call)?.busy_failure = Some(cause.to_string()),
            Entry::Anchor(context, mark, queued_ns) => return Some(Left::Anchor(context, mark, queued_ns)),
            Entry::Joined(track, name) => return Some(Left::Joined(track, name)),
        }
        None
    }

    fn book_more(&mut self, call: Call, [opened, closed]: [Instant; 2], More { split, on }: More) -> Option<Left> {
        if split.is_none()
            && let Some(totals) = self.count(&call)
        {
            add_host_time(totals, &call, closed - opened);
        }
        let ns = match on {
            On::Tracer => return None,
            On::Host => Ok((closed - opened).as_nanos() as u64),
            On::Marks(place, span) => {
                if let Some((totals, stream)) = self.current(&call).zip(place.and_then(|place| place.stream)) {
                    totals.add_stream(stream);
                }
                match span {
                    Ok(span) => {
                        return Some(Left::Span(place?, Pending { call, times: [opened, closed], span, split }));
                    }
                    Err(Untimed::Failed(cause)) => Err(cause),
                    Err(Untimed::Crowded(reason)) => {
                        self.current(&call)?.crowded_weight += if split.is_none() { call.weight } else { 0 };
                        Err(Error::new(reason))
                    }
                }
            }
        };
        self.add_span(&call, closed, &ns, split);
        None
    }

    /// Adds the span of a call that has been counted, or of one of its polls.
    pub fn add_span(&mut self, call: &Call, closed: Instant, ns: &Result<u64>, split: Option<Arc<Split>>) {
        match (split, self.current(call), ns) {
            (Some(split), totals, _) => split.add(totals, call, ns),
            (None, None, _) => {}
            (None, Some(totals), Ok(ns)) => {
                totals.add_span(*ns, call.weight, closed, call.outer);
                totals.settled_call = totals.settled_call.max(call.number);
            }
            (None, Some(totals), Err(cause)) => {
                totals.add_untimed(cause.as_str(), 1);
                settle_untimed(totals, call);
            }
        }
    }

    /// Counts a call, and returns its row's totals unless a reset fell inside it.
    #[inline(always)]
    fn count(&mut self, call: &Call) -> Option<&mut Totals> {
        if call.epoch < self.epoch {
            self.refuse(call.row, "the call began before the profile was reset");
            return None;
        }
        let totals = self.totals_mut(call.row);
        (totals.calls, totals.has_closed) = (totals.calls + 1, true);
        Some(totals)
    }

    #[cold]
    fn refuse(&mut self, row: RowId, reason: &str) {
        let totals = self.totals_mut(row);
        (totals.calls, totals.has_closed) = (totals.calls + 1, true);
        totals.add_untimed(reason, 1);
    }

    pub fn extend(&mut self, later: &Self) {
        for (row, totals) in later.rows.iter().enumerate().filter_map(|(row, totals)| Some((row, totals.as_ref()?))) {
            self.totals_mut(row).extend(totals);
        }
    }

    pub fn reset(&mut self, epoch: u32) {
        self.epoch = epoch;
        for totals in self.rows.iter_mut().flatten() {
            **totals = Totals { has_closed: totals.has_closed, ..Totals::default() };
        }
    }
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
