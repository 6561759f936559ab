//! The commands that put a timestamp on a queue: a marker, or a fill of one word where markers' timestamps are wrong.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use base::{Result, lock};
use opencl3::command_queue::{CommandQueue, enqueue_fill_buffer};
use opencl3::event::Event;
use opencl3::memory::{Buffer, ClMem};

use super::calls::{buffer, context_of, failed};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Marker,
    /// Intel's GPUs stamp a marker as it enters the pipeline, and a real command as it runs.
    Fill,
}

pub(super) fn marker(queue: &CommandQueue) -> Result<Event> {
    // SAFETY: the wait list is empty.
    unsafe { queue.enqueue_marker_with_wait_list(&[]) }.map_err(failed("clEnqueueMarkerWithWaitList"))
}

/// Fills the first `bytes` of a buffer that nothing reads, once `after` has finished.
pub(super) fn fill(queue: &CommandQueue, buffer: &Buffer<u32>, bytes: usize, after: Option<&Event>) -> Result<Event> {
    let (pattern, after) = (std::ptr::from_ref(&0u32).cast(), after.map(Event::get));
    let (count, list) = after.as_ref().map_or((0, std::ptr::null()), |event| (1, std::ptr::from_ref(event)));
    // SAFETY: the pattern is four bytes, the count is the list's length, and the runtime checks the range.
    let event = unsafe { enqueue_fill_buffer(queue.get(), buffer.get(), pattern, 4, 0, bytes, count, list) };
    event.map(Event::new).map_err(failed("clEnqueueFillBuffer"))
}

/// The one-word buffers that a device's marks fill, by context and queue. Each queue has its own, because a runtime may
/// serialise commands that write the same buffer.
#[derive(Default)]
pub(super) struct Words(Mutex<BTreeMap<(usize, usize), Word>>);

type Word = Arc<Buffer<u32>>;

impl Words {
    /// Bounds the memory of an application that keeps making queues.
    const MOST: usize = 1024;

    pub fn of(&self, queue: &CommandQueue) -> Result<Word> {
        let context = context_of(queue)?;
        let (mut words, key) = (lock(&self.0), (context.get().addr(), queue.get().addr()));
        if let Some(word) = words.get(&key) {
            return Ok(word.clone());
        }
        if words.len() >= Self::MOST {
            words.pop_first();
        }
        Ok(words.entry(key).or_insert(Arc::new(buffer(&context, 4)?)).clone())
    }
}

/// A buffer keeps its context alive, so the words last only while a target or a profile holds them.
#[derive(Default)]
pub(super) struct SharedWords(Mutex<Weak<Words>>);

impl SharedWords {
    pub fn hold(&self) -> Arc<Words> {
        let mut shared = lock(&self.0);
        let words = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&words);
        words
    }
}
