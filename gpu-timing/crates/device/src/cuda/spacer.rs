//! Memory that is held only to move a benchmark's buffers.
//!
//! The driver gives the same allocations the same pages in every process, and a kernel that strides through memory can
//! be several percent faster on some pages than on others. Repeats would agree with each other, and differ from those
//! of a build that allocates in another order.

use super::stream::Stream;
use super::tools::DeviceMemory;

/// The driver's page size.
const PAGE_BYTES: usize = 2 << 20;
/// It is prime, so that the sizes go through every count of pages.
const MOST_PAGES: usize = 61;
/// The largest share of the device's memory that a spacer takes is one in this many.
const MEMORY_TO_SPACER: u64 = 256;

/// Each repeat has its own size. There is none for the first, or if the device has no room.
pub(super) fn for_repeat(stream: &Stream, repeat: usize, memory_bytes: u64) -> Option<DeviceMemory> {
    let room = usize::try_from(memory_bytes / MEMORY_TO_SPACER).unwrap_or(usize::MAX) / PAGE_BYTES;
    let pages = repeat * 23 % MOST_PAGES % (room + 1);
    (pages > 0).then(|| DeviceMemory::new(&stream.context, pages * PAGE_BYTES).ok()?)?
}
