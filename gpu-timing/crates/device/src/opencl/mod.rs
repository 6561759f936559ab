//! The OpenCL backend.

mod calls;
mod check;
mod command;
mod delay;
mod discover;
mod event;
mod handle;
mod kernels;
mod marks;
mod probe;
mod queue;
mod sampler;
mod scale;
mod shelf;
mod stamp;
mod target;
mod timebase;
mod tools;
mod verdict;

use opencl3::error_codes::ClError;
use opencl3::event::Event;

pub use self::command::{Command, Trackable, tracked};
pub use self::handle::OpenCl;
use crate::api::{Entry, HasKind, take};

const NAME: &str = "opencl";

pub(crate) const ENTRY: Entry = Entry {
    kind_of: |error| error.downcast_ref().map(ClError::error_kind),
    take: |output| {
        let takers =
            [take::<OpenCl, Event>, take::<OpenCl, Vec<Event>>, take::<OpenCl, Command>, take::<OpenCl, Vec<Command>>];
        takers.iter().find_map(|take| take(output))
    },
    wait_for_checks: check::wait_for_needed_checks,
    ..Entry::new(NAME, || discover::FOUND.1.clone())
};
