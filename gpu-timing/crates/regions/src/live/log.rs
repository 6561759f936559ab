//! Where one thread appends what it has done, for the collector to take.

use std::sync::atomic::{AtomicUsize, Ordering};

use device::api::Mark;
use spin::mutex::SpinMutex;
use spin::relax::Yield;

use super::call::{Closed, Entry, On, Rest, Untimed};
use super::tally::Tally;

/// The limits on what a thread has on a device that is not finished.
pub(super) const MAX_SPANS: usize = 8192;
pub(super) const MAX_COMMANDS: usize = 16384;
/// A log this long is a twentieth of a second of the shortest regions. Past it, the thread adds its calls up itself.
pub(super) const MAX_ENTRIES: usize = 1 << 19;
/// The limit on the entries that hold a driver's objects, which can take a kilobyte each.
pub(super) const MAX_HOLDING: usize = 2 * MAX_SPANS;
/// The collector is woken after this many entries, or a sixteenth as many spans, whose marks it gives back.
const BATCH: usize = 4096;

const CROWDED: &str = "the host was more than 8192 regions ahead of the device";
pub(super) const BEHIND: &str = "regions came faster than they could be collected";

pub(super) struct Log {
    /// This lock is let go by a plain store, where a `Mutex` needs a second atomic exchange in every call.
    page: SpinMutex<Page, Yield>,
    /// How many spans were unfinished when the collector last looked.
    pub unfinished: AtomicUsize,
}

#[derive(Default)]
struct Page {
    written: Written,
    until_wake: usize,
    /// Each context's marks that have been read, and can be queued again.
    spare: Vec<Vec<Box<dyn Mark>>>,
    /// Where the calls of its last thread left off.
    last_call: u64,
    has_ended: bool,
}

/// What the collector takes.
#[derive(Default)]
pub(super) struct Written {
    pub entries: Vec<Entry>,
    /// The calls after those, for which there was no room. They have no slices on the timeline.
    pub overflow: Tally,
    pub left_out: u64,
    holding: usize,
}

impl Log {
    pub fn new(epoch: u32) -> Self {
        let mut page = Page { until_wake: BATCH, ..Page::default() };
        page.written.overflow.epoch = epoch;
        Self { page: SpinMutex::new(page), unfinished: AtomicUsize::new(0) }
    }

    /// Returns whether to wake the collector.
    #[inline(always)]
    pub fn write(&self, entry: Entry) -> bool {
        let holds = holds_driver_objects(&entry);
        let (cost, mut page) = (if holds { 16 } else { 1 }, self.page.lock());
        page.written.holding += usize::from(holds);
        if page.written.entries.len() >= MAX_ENTRIES || page.has_ended {
            let _dropped_unlocked = page.write_past_the_end(entry);
            drop(page);
            return false;
        }
        page.written.entries.push(entry);
        let left = page.until_wake.checked_sub(cost);
        page.until_wake = left.unwrap_or(BATCH);
        left.is_none()
    }

    pub fn is_full(&self) -> bool {
        self.page.lock().is_full()
    }

    /// Admits one more span, and hands out up to two used marks for it.
    pub fn make_room(&self, context: usize) -> Result<[Option<Box<dyn Mark>>; 2], Untimed> {
        let page = &mut *self.page.lock();
        if self.unfinished.load(Ordering::Relaxed) >= MAX_SPANS || page.has_ended {
            return Err(Untimed::Crowded(CROWDED));
        } else if page.is_full() {
            return Err(Untimed::Crowded(BEHIND));
        }
        Ok(page.spare.get_mut(context).map_or([None, None], |spare| [spare.pop(), spare.pop()]))
    }

    pub fn give_back(&self, context: usize, marks: &mut Vec<Box<dyn Mark>>) {
        let Page { spare, has_ended: false, .. } = &mut *self.page.lock() else { return };
        spare.resize_with(spare.len().max(context + 1), Vec::new);
        spare[context].append(marks);
    }

    /// Leaves `empty` in the entries' place, so that the thread need not grow a new list. Later calls are of `epoch`.
    pub fn take(&self, empty: Vec<Entry>, epoch: u32) -> Written {
        let next = Written { entries: empty, overflow: Tally { epoch, rows: Vec::new() }, ..Written::default() };
        std::mem::replace(&mut self.page.lock().written, next)
    }

    /// Takes no more entries. Its thread keeps it until its next region, and must not keep the driver's objects with it.
    pub fn end(&self) {
        let mut page = self.page.lock();
        page.has_ended = true;
        let _dropped_unlocked = std::mem::take(&mut page.spare);
        drop(page);
    }

    /// Notes a thread's latest call, and returns the latest of any thread that has had this log.
    pub fn last_call(&self, own: u64) -> u64 {
        let last_call = &mut self.page.lock().last_call;
        *last_call = own.max(*last_call);
        *last_call
    }
}

impl Page {
    /// Whether it admits no more spans or commands.
    fn is_full(&self) -> bool {
        self.written.entries.len() >= MAX_ENTRIES || self.written.holding >= MAX_HOLDING
    }

    /// Returns an entry that is of no use.
    #[cold]
    fn write_past_the_end(&mut self, entry: Entry) -> Option<Entry> {
        if self.has_ended {
            return Some(entry);
        } else if holds_driver_objects(&entry) || matches!(entry, Entry::Joined(..)) {
            // These are few, since no new ones are admitted.
            self.written.entries.push(entry);
        } else {
            self.written.left_out += u64::from(matches!(entry, Entry::Closed(_)));
            self.written.overflow.book(entry);
        }
        None
    }
}

#[inline(always)]
fn holds_driver_objects(entry: &Entry) -> bool {
    match entry {
        Entry::Closed(Closed { rest: Rest::More(more), .. }) => matches!(more.on, On::Marks(_, Ok(_))),
        Entry::Tracked(_, command) => command.is_ok(),
        Entry::Anchor(..) => true,
        _ => false,
    }
}
