//! Sends a region to those that want it: a profile, an attached profiler, or both.

use std::fmt::Display;
use std::num::NonZeroU64;

use device::{Target, ranges};

use super::local::Parent;
use super::running::{self, has_profiler};
use super::{label, thread, tree};

/// Returns what [`close`] takes, if there is anything to close. `on` is lent, since moving it in stalls the processor
/// for longer than the rest of this function takes.
pub(crate) fn open(name: &'static str, on: &mut Option<Target>, label: Option<&dyn Display>) -> Option<NonZeroU64> {
    let mut open = |label: Option<&str>| with_range(thread::open(name, on, label), name, label);
    match label {
        None => open(None),
        Some(label) => label::with_text(label, |text| open(Some(text))),
    }
}

/// Like [`open`], but inside `parent` whatever is open on this thread.
pub(crate) fn open_under(
    parent: Option<Parent>,
    name: &'static str,
    on: Option<Target>,
    label: Option<&str>,
) -> Option<NonZeroU64> {
    let call = running::is_recording().then(|| thread::open_under(parent, name, on, label)).flatten();
    with_range(call, name, label)
}

#[inline]
fn with_range(call: Option<NonZeroU64>, name: &str, label: Option<&str>) -> Option<NonZeroU64> {
    if has_profiler() { Some(begin_range(call, name, label)) } else { call }
}

#[cold]
fn begin_range(call: Option<NonZeroU64>, name: &str, label: Option<&str>) -> NonZeroU64 {
    let id = call.unwrap_or_else(ranges::fresh_id);
    ranges::begin(id, &tree::title(name, label));
    id
}

pub(crate) fn close(id: NonZeroU64) {
    if has_profiler() {
        ranges::end(id);
    }
    thread::close(id);
}
