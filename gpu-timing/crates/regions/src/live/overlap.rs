//! Finds rows that ran at the same time on different streams.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::tree::RowId;

/// Streams are collected out of step, so a span is compared with about this many others.
const WINDOW: usize = 2048;
/// Less than this may be the error of the timestamps.
const LEAST_NS: i64 = 1_000;

/// Placing a span costs a driver call. So once a row has had many calls, those that come
/// thick and fast are placed only for about one millisecond in 64, which is the same one on every thread.
pub(super) fn is_watched(began: Instant, previous: Option<Instant>, closed: Instant, calls: u64) -> bool {
    calls <= 1024
        || previous.is_none_or(|previous| closed - previous > Duration::from_micros(200))
        || (closed - began).subsec_millis().is_multiple_of(64)
}

#[derive(Clone, Copy)]
struct Interval {
    start_ns: i64,
    end_ns: i64,
    stream: u32,
    row: RowId,
}

#[derive(Default)]
pub(super) struct Overlaps {
    recent: Vec<Interval>,
    rows: FxHashSet<RowId>,
}

impl Overlaps {
    pub fn add(&mut self, start_ns: i64, end_ns: i64, stream: u32, row: RowId) {
        self.recent.push(Interval { start_ns, end_ns, stream, row });
        if self.recent.len() >= WINDOW {
            self.sweep();
            self.recent.drain(..WINDOW * 3 / 4);
        }
    }

    pub fn rows(&mut self) -> &FxHashSet<RowId> {
        self.sweep();
        &self.rows
    }

    pub fn clear(&mut self) {
        *self = Self::default();
    }

    fn sweep(&mut self) {
        self.recent.sort_by_key(|interval| interval.start_ns);
        // Each with whether its row has been noted.
        let mut running: Vec<(Interval, bool)> = Vec::new();
        for next in self.recent.iter().filter(|next| next.end_ns - next.start_ns > LEAST_NS) {
            running.retain(|(earlier, _)| earlier.end_ns - next.start_ns > LEAST_NS);
            let mut overlaps = false;
            for (earlier, is_noted) in running.iter_mut().filter(|(earlier, _)| earlier.stream != next.stream) {
                overlaps = true;
                if !std::mem::replace(is_noted, true) {
                    self.rows.insert(earlier.row);
                }
            }
            self.rows.extend(overlaps.then_some(next.row));
            running.push((*next, overlaps));
        }
    }
}
