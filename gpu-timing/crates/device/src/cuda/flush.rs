//! Empties the last-level cache.

use base::{Result, bail};

use super::discover::L2_BYTES;
use super::persisting;
use super::stream::Stream;
use super::tools::{DeviceMemory, Tools, launch};

const BLOCK: u32 = 256;
const ELEMENT_BYTES: usize = 16;

pub(super) struct Flusher {
    l2_bytes: usize,
    /// Twice the cache's size.
    buffer: Option<DeviceMemory>,
}

impl Flusher {
    pub fn new(tools: &Tools) -> Result<Self> {
        Ok(Self { l2_bytes: tools.device.attribute(L2_BYTES)? as usize, buffer: None })
    }

    /// Leaves clean lines. `before_events` leaves room for the work, so that it evicts nothing that events need.
    pub fn read(&mut self, tools: &Tools, stream: &Stream, before_events: bool) -> Result<()> {
        let Some(address) = self.address(stream)? else { return Ok(()) };
        // Reading one cache's worth leaves some lines behind, so read two. That goes for the part that persists too.
        let elements = 2 * self.l2_bytes / ELEMENT_BYTES;
        let reread = if before_events { elements / 4 } else { 0 };
        let kept = match tools.has_persisting_lines {
            true => (2 * persisting::limit_bytes(&stream.context).unwrap_or(0) / ELEMENT_BYTES)
                .clamp(elements / 4, elements),
            false => 0,
        };
        let blocks = ((kept + elements + reread) as u32).div_ceil(BLOCK);
        // SAFETY: the buffer holds `elements`, and the arguments are the kernel's.
        unsafe { launch(stream, tools.flush, blocks, BLOCK, &[address, elements as u64, reread as u64, kept as u64]) }
    }

    /// Writes one cache's worth, as nvbench does.
    pub fn write(&mut self, stream: &Stream) -> Result<()> {
        self.address(stream)?.map_or(Ok(()), |address| zero(stream, address, self.l2_bytes))
    }

    /// `None` on a device with no such cache.
    fn address(&mut self, stream: &Stream) -> Result<Option<u64>> {
        let bytes = 2 * self.l2_bytes;
        if self.buffer.is_none() && bytes > 0 {
            let Some(buffer) = DeviceMemory::new(&stream.context, bytes)? else {
                bail!(
                    "the device has no {} MiB left to flush its cache with: free some, or use `--cache warm`",
                    bytes >> 20
                );
            };
            zero(stream, self.buffer.insert(buffer).address, bytes)?;
        }
        Ok(self.buffer.as_ref().map(|buffer| buffer.address))
    }
}

fn zero(stream: &Stream, address: u64, bytes: usize) -> Result<()> {
    // SAFETY: the callers give the flush buffer, and no more than its size.
    stream.context.with(|driver| unsafe { driver.cuMemsetD8Async(address, 0, bytes, stream.raw) })
}
