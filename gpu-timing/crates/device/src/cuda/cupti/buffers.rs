//! Lends CUPTI the buffers that it writes records in, and hands those records to each client.
//!
//! CUPTI makes a call's records during the call, and gives a buffer back once all of its work has run. So a call's
//! records have all arrived when every buffer that was lent before the call returned is back.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use std::time::{Duration, Instant};

use base::lock;

use super::api::cupti;
use super::records::Work;
use crate::cuda::library::Handle;

/// A buffer comes back only when it is full or the device is idle. So buffers shrink while they fill slowly.
const LEAST_WORDS: usize = 1 << 12;
const MOST_WORDS: usize = 1 << 17;
const QUICKLY_FILLED: Duration = Duration::from_millis(50);
/// 256 MiB. Past it, CUPTI drops records and counts them.
const MOST_LENT_WORDS: usize = 1 << 25;
const MOST_SPARES: usize = 4;
const MOST_NAMES: usize = 1 << 14;

/// The records that a client has yet to take.
pub(super) struct Inbox {
    records: Vec<Work>,
    dropped: u64,
    room: usize,
}

pub(super) struct Delivery {
    pub records: Vec<Work>,
    pub dropped: u64,
    /// This many of the first buffers are all back.
    pub returned: u64,
}

struct Loan {
    number: u64,
    address: usize,
    words: usize,
}

#[derive(Default)]
struct Loans {
    /// Oldest first.
    open: Vec<Loan>,
    latest: Option<(Instant, usize)>,
    /// Buffers of the largest size. A new one would cost the launching thread a fault for each page.
    spare: Vec<Box<[u64]>>,
}

static LENT: AtomicU64 = AtomicU64::new(0);
static LOANS: LazyLock<Mutex<Loans>> = LazyLock::new(Mutex::default);
static INBOXES: Mutex<Vec<Weak<Mutex<Inbox>>>> = Mutex::new(Vec::new());

/// How many buffers have been lent so far.
pub(super) fn lent() -> u64 {
    LENT.load(Ordering::Relaxed)
}

/// An inbox that holds up to `room` records.
pub(super) fn open_inbox(room: usize) -> Arc<Mutex<Inbox>> {
    let inbox = Arc::new(Mutex::new(Inbox { records: Vec::new(), dropped: 0, room }));
    let mut inboxes = lock(&INBOXES);
    inboxes.retain(|inbox| inbox.strong_count() > 0);
    inboxes.push(Arc::downgrade(&inbox));
    inbox
}

pub(super) fn take(inbox: &Mutex<Inbox>) -> Delivery {
    // Read first, since a buffer counts as back only once its records are in the inboxes.
    let returned = {
        let loans = lock(&LOANS);
        loans.open.first().map_or(LENT.load(Ordering::Relaxed), |oldest| oldest.number)
    };
    let Inbox { records, dropped, .. } = &mut *lock(inbox);
    Delivery { records: std::mem::take(records), dropped: std::mem::take(dropped), returned }
}

/// Tells each client how many records CUPTI has dropped since it was last asked.
pub(super) fn count_dropped() {
    let (Ok(cupti), mut dropped) = (cupti(), 0) else { return };
    // SAFETY: it writes one integer, and no context means the global queue.
    if unsafe { cupti.cuptiActivityGetNumDroppedRecords(Handle::NULL, 0, &mut dropped) }.is_ok() {
        lock(&INBOXES).iter().filter_map(Weak::upgrade).for_each(|inbox| lock(&inbox).dropped += dropped as u64);
    }
}

pub(super) unsafe extern "C" fn lend(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let mut loans = lock(&LOANS);
    let words = match loans.latest {
        Some((lent, words)) if lent.elapsed() < QUICKLY_FILLED => (2 * words).min(MOST_WORDS),
        Some((_, words)) => (words / 2).max(LEAST_WORDS),
        None => LEAST_WORDS,
    };
    let mut lent = (std::ptr::null_mut(), 0);
    if loans.open.iter().map(|loan| loan.words).sum::<usize>() + words <= MOST_LENT_WORDS {
        let spare = loans.spare.pop_if(|spare| spare.len() == words);
        lent = (
            Box::into_raw(spare.unwrap_or_else(|| vec![0u64; words].into_boxed_slice())).cast::<u8>(),
            words * size_of::<u64>(),
        );
        loans.open.push(Loan { number: LENT.fetch_add(1, Ordering::Relaxed), address: lent.0.addr(), words });
        loans.latest = Some((Instant::now(), words));
    }
    // SAFETY: CUPTI passes three places to write.
    unsafe { (*buffer, *bytes, *most_records) = (lent.0, lent.1, 0) };
}

pub(super) unsafe extern "C" fn give_back(_: Handle, _: u32, buffer: *mut u8, _: usize, valid_bytes: usize) {
    // Another tool may have left a buffer of its own with CUPTI.
    let words = lock(&LOANS).open.iter().find(|loan| loan.address == buffer.addr()).map(|loan| loan.words);
    let (Some(words), Ok(cupti)) = (words, cupti()) else { return };
    let (mut records, mut record) = (Vec::new(), std::ptr::null());
    // SAFETY: the buffer is one from `lend`, and CUPTI finds the records in it.
    unsafe {
        while valid_bytes > 0 && cupti.cuptiActivityGetNextRecord(buffer, valid_bytes, &mut record).is_ok() {
            records.extend(Work::read(record, &shared_name));
        }
    }
    for inbox in lock(&INBOXES).iter().filter_map(Weak::upgrade) {
        let inbox = &mut *lock(&inbox);
        for record in &records {
            match inbox.records.len() < inbox.room {
                true => inbox.records.push(record.clone()),
                false => inbox.dropped += 1,
            }
        }
    }
    let mut loans = lock(&LOANS);
    loans.open.retain(|loan| loan.address != buffer.addr());
    // SAFETY: this is the allocation that `lend` made, and CUPTI is done with it.
    let buffer = unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), words)) };
    if words == MOST_WORDS && loans.spare.len() < MOST_SPARES {
        loans.spare.push(buffer);
    }
}

/// A C++ symbol can be kilobytes long, so the records of one kernel share one copy.
fn shared_name(name: &str) -> Arc<str> {
    static NAMES: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);
    let mut names = lock(&NAMES);
    if let Some(known) = names.get(name) {
        return known.clone();
    }
    if names.len() >= MOST_NAMES {
        names.clear();
    }
    let name = Arc::<str>::from(name);
    names.insert(name.clone());
    name
}
