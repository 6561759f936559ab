//! An async call, whose span is the sum of its polls'.
//!
//! Each poll's marks are read from the log of the thread that made it. The last holder of the [`Split`] books the sum.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use base::{Error, Result, lock};

use super::totals::{Call, Totals, Weighted};

#[derive(Default)]
pub(super) struct Split(Mutex<Sum>);

#[derive(Default)]
struct Sum {
    span_ns: u64,
    polls: u64,
    failure: Option<Error>,
    closed: Option<Instant>,
}

impl Split {
    /// Adds a poll's span. `totals` are `None` if a reset has fallen inside the call.
    pub fn add(self: Arc<Self>, totals: Option<&mut Totals>, call: &Call, ns: &Result<u64>) {
        let Some(totals) = totals else { return };
        let mut sum = lock(&self.0);
        let is_first = sum.polls == 0;
        sum.polls += 1;
        match ns {
            Ok(ns) => sum.span_ns += ns,
            Err(cause) => sum.failure = Some(cause.clone()),
        }
        drop(sum);
        totals.open_splits += i64::from(is_first);
        totals.settled_call = totals.settled_call.max(call.number);
        if let Some(outer) = call.outer {
            let ns = Weighted::of(*ns.as_ref().unwrap_or(&0), call.weight).ns;
            totals.share(outer).latest.add(Weighted { weight: if is_first { call.weight } else { 0 }, ns });
        }
        self.let_go(totals, call.weight);
    }

    pub fn close(self: Arc<Self>, totals: &mut Totals, weight: u64, closed: Instant) {
        lock(&self.0).closed = Some(closed);
        self.let_go(totals, weight);
    }

    fn let_go(self: Arc<Self>, totals: &mut Totals, weight: u64) {
        let sum = Arc::into_inner(self).map(|split| split.0.into_inner().unwrap_or_else(PoisonError::into_inner));
        let Some(Sum { span_ns, polls: 1.., failure, closed: Some(closed) }) = sum else { return };
        (totals.open_splits, totals.has_splits) = (totals.open_splits - 1, true);
        match failure {
            None => totals.add_span(span_ns, weight, closed, None),
            Some(cause) => totals.add_untimed(cause.as_str(), 1),
        }
    }
}
