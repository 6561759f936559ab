//! Reads CUPTI's records.

use std::ffi::{CStr, c_char};
use std::num::NonZeroU32;
use std::sync::Arc;

// Values of `CUpti_ActivityKind`.
const COPY: u32 = 1;
const MEMSET: u32 = 2;
const KERNEL: u32 = 10;
const PEER_COPY: u32 = 22;

pub(super) const WORK_KINDS: [u32; 4] = [KERNEL, COPY, PEER_COPY, MEMSET];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Work {
    pub name: Arc<str>,
    pub device: u32,
    pub context: u32,
    pub stream: u32,
    pub correlation: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Only a kernel has one.
    pub shape: Option<Shape>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Shape {
    pub grid: [u32; 3],
    pub block: [u16; 3],
    pub registers: u16,
    pub shared_bytes: u32,
    /// The multiprocessor's shared memory, if the kernel asked for a certain amount.
    pub carve_out: Option<NonZeroU32>,
}

impl Work {
    /// CUPTI leaves zeros for work that had not run, or that it had no room to time.
    pub fn times_ns(&self) -> Option<[u64; 2]> {
        (self.start_ns != 0 && self.end_ns >= self.start_ns).then_some([self.start_ns, self.end_ns])
    }

    /// Reads fields by offset. The structs have grown at their ends from CUDA 11 to 13, and these
    /// have not moved. [`version::check`](super::version::check) refuses any other CUPTI.
    ///
    /// # Safety
    /// `record` must point at one of CUPTI's activity records.
    pub unsafe fn read(record: *const u8, share: &dyn Fn(&str) -> Arc<str>) -> Option<Self> {
        // SAFETY: each field is read only from the kind of record that has it.
        unsafe {
            let word = |offset: usize| record.add(offset).cast::<u32>().read_unaligned();
            let long = |offset: usize| record.add(offset).cast::<u64>().read_unaligned();
            // A kernel's device, context and stream come later in its record than the others'.
            let place = if word(0) == KERNEL { 40 } else { 32 };
            let (name, correlation) = match word(0) {
                KERNEL => {
                    let name = record.add(104).cast::<*const c_char>().read_unaligned();
                    let name = if name.is_null() { c"kernel" } else { CStr::from_ptr(name) };
                    (share(&name.to_string_lossy()), word(92))
                }
                COPY => (share(copy_name(*record.add(4))), word(44)),
                PEER_COPY => (share("copy between devices"), word(60)),
                MEMSET => (share("memset"), word(44)),
                _ => return None,
            };
            let (device, context, stream) = (word(place), word(place + 4), word(place + 8));
            let shape = (word(0) == KERNEL).then(|| Shape {
                grid: [52, 56, 60].map(word),
                block: [64, 68, 72].map(|offset| word(offset) as u16),
                registers: record.add(6).cast::<u16>().read_unaligned(),
                shared_bytes: word(76) + word(80),
                carve_out: NonZeroU32::new(word(140)).filter(|_| *record.add(137) != 0),
            });
            let (start_ns, end_ns) = (long(16), long(24));
            Some(Self { name, device, context, stream, correlation, start_ns, end_ns, shape })
        }
    }
}

fn copy_name(copy_kind: u8) -> &'static str {
    match copy_kind {
        1 | 3 => "copy to the device",
        2 | 4 => "copy to the host",
        9 => "copy on the host",
        _ => "copy on the device",
    }
}
