//! Calls that are left at an `.await`, and entered again at the next poll.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, Instant};

use device::{Target, ranges};

use super::{Frame, Local};
use crate::live::call::Entry;
use crate::live::launches::{self, Ending, TaskId};
use crate::live::split::Split;
use crate::live::totals::Call;
use crate::live::tree::RowId;

/// What a call has from its polls so far.
pub(super) struct Polls {
    id: TaskId,
    split: Arc<Split>,
    host_time: Duration,
}

impl Polls {
    fn new() -> Box<Self> {
        Box::new(Self { id: ranges::fresh_id(), split: Arc::default(), host_time: Duration::ZERO })
    }
}

/// A call between two polls.
pub(crate) struct Suspended {
    session: u64,
    row: RowId,
    epoch: u32,
    is_refused: bool,
    weight: u64,
    target: Option<Target>,
    polls: Box<Polls>,
    /// When it was left, if the wait is part of its time.
    left: Option<Instant>,
}

impl Suspended {
    pub fn counting_its_wait(self) -> Self {
        Self { left: Some(Instant::now()), ..self }
    }
}

/// A region whose guard a waiting future holds. The guard keeps the future on this thread.
pub(super) struct Parked {
    owner: TaskId,
    guard: u64,
    call: Suspended,
}

impl Local {
    pub fn suspend(&mut self, guard: u64) -> Option<Suspended> {
        let index = self.open.iter().rposition(|frame| frame.guard == guard)?;
        let owner = self.open[index].polls.get_or_insert_with(Polls::new).id;
        while let Some(guard) = self.open[index + 1..].last().map(|frame| frame.guard) {
            let call = self.leave(self.open.len() - 1);
            self.parked.push(Parked { owner, guard, call });
        }
        Some(self.leave(index))
    }

    pub fn resume(&mut self, call: Suspended) -> Option<NonZeroU64> {
        let owner = (call.session == self.session.id).then_some(call.polls.id)?;
        let guard = self.enter(call).guard;
        while let Some(index) = self.parked.iter().rposition(|parked| parked.owner == owner) {
            let Parked { guard, call, .. } = self.parked.remove(index);
            self.enter(call).guard = guard;
        }
        NonZeroU64::new(guard)
    }

    /// Counts a call that will not be polled again.
    pub fn end(&mut self, call: Suspended) {
        let Suspended { session, row, epoch, is_refused, weight, polls, .. } = call;
        if session != self.session.id || is_refused {
            return;
        }
        let call = Call { number: 0, row, epoch, weight, outer: None };
        self.write(if weight == 0 { Entry::Skipped(call) } else { Entry::Ended(call, polls.host_time, polls.split) });
        if let Some(launches) = &self.session.launches {
            launches.write(launches::Entry::End(polls.id));
        }
    }

    #[cold]
    pub(super) fn close_parked(&mut self, guard: u64) -> Option<()> {
        let parked = self.parked.remove(self.parked.iter().rposition(|parked| parked.guard == guard)?);
        self.end(parked.call);
        Some(())
    }

    /// Ends a poll of the open call at `index`.
    pub(super) fn leave(&mut self, index: usize) -> Suspended {
        let frame = &mut self.open[index];
        let mut polls = frame.polls.take().unwrap_or_else(Polls::new);
        let target = frame.device.as_ref().map(|device| device.target.clone());
        let Frame { row, epoch, is_refused, weight, opened, .. } = *frame;
        if weight > 0 {
            let closed = Instant::now();
            polls.host_time += closed - opened;
            self.write_closed(index, closed, Some(polls.split.clone()));
        }
        self.remove(index, if is_refused { Ending::Uncounted } else { Ending::Suspended(polls.id) });
        Suspended { session: self.session.id, row, epoch, is_refused, weight, target, polls, left: None }
    }

    fn enter(&mut self, call: Suspended) -> &mut Frame {
        let Suspended { row, epoch, is_refused, weight, target, polls, left, .. } = call;
        let (id, device) = (polls.id, target.map(|target| self.locate(target)));
        self.push_frame(row, epoch, is_refused, weight).polls = Some(polls);
        if let Some(device) = device {
            self.put_on_device(device);
        }
        self.log_opening(Some(id));
        let frame = self.open.last_mut().expect("it has just been pushed");
        frame.opened = left.unwrap_or_else(Instant::now);
        frame
    }
}
