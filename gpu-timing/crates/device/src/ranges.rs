//! Each thread's named ranges, as an attached profiler such as Nsight sees them.
//!
//! A profiler keeps a plain stack. So to end a range that is not the last, those above it are ended and begun again.

use std::cell::RefCell;
use std::ffi::CString;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::backends::annotator;

#[derive(Debug)]
pub struct Range {
    pub id: NonZeroU64,
    name: CString,
}

thread_local! {
    static OPEN: RefCell<Vec<Range>> = const { RefCell::new(Vec::new()) };
}

/// Whether a profiler is attached. The first call looks for one.
pub fn are_wanted() -> bool {
    annotator().is_some()
}

/// An id above any that a thread counts up to by itself.
pub fn fresh_id() -> NonZeroU64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    const FIRST: NonZeroU64 = NonZeroU64::new(1 << 63).unwrap();
    FIRST | NEXT.fetch_add(1, Ordering::Relaxed)
}

/// `id` must be one that no open range of this thread has.
pub fn begin(id: NonZeroU64, name: &str) {
    resume(vec![Range { id, name: CString::new(name.replace('\0', "\\0")).unwrap_or_default() }]);
}

pub fn end(id: NonZeroU64) {
    resume(suspend(id).into_iter().skip(1).collect());
}

/// Ends a range and those above it, and returns them, outermost first.
pub fn suspend(id: NonZeroU64) -> Vec<Range> {
    let Some(tool) = annotator() else { return Vec::new() };
    let split = |open: &mut Vec<Range>| Some(open.split_off(open.iter().rposition(|range| range.id == id)?));
    let ranges = OPEN.try_with(|open| split(&mut open.borrow_mut())).ok().flatten().unwrap_or_default();
    ranges.iter().for_each(|_| tool.pop());
    ranges
}

pub fn resume(ranges: Vec<Range>) {
    let Some(tool) = annotator() else { return };
    let _ = OPEN.try_with(|open| {
        ranges.iter().for_each(|range| tool.push(&range.name));
        open.borrow_mut().extend(ranges);
    });
}

/// A range that ends when it is dropped, on the same thread.
pub struct Scoped(NonZeroU64);

impl Scoped {
    /// `None` if no profiler is attached, or the name is empty.
    pub fn begin(name: impl FnOnce() -> String) -> Option<Self> {
        let (name, id) = (are_wanted().then(name).filter(|name| !name.is_empty())?, fresh_id());
        begin(id, &name);
        Some(Self(id))
    }
}

impl Drop for Scoped {
    fn drop(&mut self) {
        end(self.0);
    }
}
