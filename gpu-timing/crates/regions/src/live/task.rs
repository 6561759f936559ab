//! The region of a future, which is entered for each poll, on whichever thread makes it.

use std::fmt::Display;
use std::num::NonZeroU64;

use device::Target;
use device::ranges::{self, Range};

use super::local::{Parent, Suspended};
use super::running::{self, OFF};
use super::{entry, label, thread};

pub(crate) struct Task(State);

enum State {
    Unpolled {
        name: &'static str,
        on: Option<Target>,
        label: Option<String>,
        parent: Option<Parent>,
    },
    Polling,
    /// The call is `None` if no profile has it.
    Waiting {
        call: Option<Suspended>,
        ranges: Vec<Range>,
    },
}

impl Task {
    /// Its parent is the region that is open now.
    pub fn new(name: &'static str, on: Option<Target>, label: Option<&dyn Display>) -> Self {
        let label = label.map(|label| label::with_text(label, str::to_owned));
        Self(State::Unpolled { name, on, label, parent: thread::innermost() })
    }

    /// Returns what closes the call, or is given to [`Task::leave`].
    pub fn enter(&mut self) -> Option<NonZeroU64> {
        match std::mem::replace(&mut self.0, State::Polling) {
            State::Unpolled { name, on, label, parent } => entry::open_under(parent, name, on, label.as_deref()),
            State::Polling => None,
            State::Waiting { call, mut ranges } => {
                let id = call.filter(|_| running::id() != OFF).and_then(thread::resume);
                let Some(own) = ranges.first_mut() else { return id };
                own.id = id.unwrap_or_else(ranges::fresh_id);
                let id = own.id;
                ranges::resume(ranges);
                Some(id)
            }
        }
    }

    /// Sets aside the call, and any region that the future holds across its `.await`.
    pub fn leave(&mut self, id: NonZeroU64, counts_wait: bool) {
        let call = thread::suspend(id).map(|call| if counts_wait { call.counting_its_wait() } else { call });
        self.0 = State::Waiting { call, ranges: ranges::suspend(id) };
    }
}

impl Drop for Task {
    /// A future that is cancelled has still been called.
    fn drop(&mut self) {
        if let State::Waiting { call: Some(call), .. } = std::mem::replace(&mut self.0, State::Polling) {
            thread::abandon(call);
        }
    }
}
