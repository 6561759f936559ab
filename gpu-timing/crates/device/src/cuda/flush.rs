//! Empties the last-level cache.

use base::{Result, bail};

use super::discover::L2_BYTES;
use super::library::Handle;
use super::persisting;
use super::stream::Stream;
use super::tools::{DeviceMemory, Tools, launch};

const BLOCK: u32 = 256;
const ELEMENT_BYTES: usize = 16;

/// Lends this many bytes of device memory from a library's allocator: their address, and what keeps them.
pub type Pool = Box<dyn Fn(usize) -> Option<(u64, Box<dyn Send>)> + Send + Sync>;

pub(super) struct Flusher {
    l2_bytes: usize,
    /// Twice the cache's size.
    buffer: Option<(u64, Box<dyn Send>)>,
}

/// A launch that reads the flush buffer.
pub(super) struct Sweep {
    kernel: Handle,
    blocks: u32,
    arguments: [u64; 4],
}

impl Sweep {
    /// # Safety
    /// Its flusher must still have the buffer.
    pub unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the buffer holds that many elements, and the arguments are the kernel's.
        unsafe { launch(stream, self.kernel, self.blocks, BLOCK, &self.arguments) }
    }
}

impl Flusher {
    pub fn new(tools: &Tools) -> Result<Self> {
        Ok(Self { l2_bytes: tools.device.attribute(L2_BYTES)? as usize, buffer: None })
    }

    /// Leaves clean lines. `before_events` leaves room for the work, so that it evicts nothing that events need.
    pub fn read(&mut self, tools: &Tools, stream: &Stream, before_events: bool) -> Result<()> {
        // SAFETY: the buffer is there.
        self.sweep(tools, stream, before_events).map_or(Ok(()), |sweep| unsafe { sweep.launch(stream) })
    }

    /// The launch that [`Flusher::read`] makes, if there is a buffer.
    pub fn sweep(&self, tools: &Tools, stream: &Stream, before_events: bool) -> Option<Sweep> {
        let address = self.buffer.as_ref()?.0;
        // Reading one cache's worth leaves some lines behind, so read two. That goes for the part that persists too.
        let elements = 2 * self.l2_bytes / ELEMENT_BYTES;
        let reread = if before_events { elements / 4 } else { 0 };
        let kept = match tools.has_persisting_lines {
            true => (2 * persisting::limit_bytes(&stream.context).unwrap_or(0) / ELEMENT_BYTES)
                .clamp(elements / 4, elements),
            false => 0,
        };
        let blocks = ((kept + elements + reread) as u32).div_ceil(BLOCK);
        let arguments = [address, elements as u64, reread as u64, kept as u64];
        Some(Sweep { kernel: tools.flush, blocks, arguments })
    }

    /// Writes one cache's worth, as nvbench does.
    pub fn write(&mut self, stream: &Stream) -> Result<()> {
        self.buffer.as_ref().map_or(Ok(()), |&(address, _)| zero(stream, address, self.l2_bytes))
    }

    /// Gets the buffer, unless it has one or the device has no such cache. A library's pool may hold all of the
    /// device's memory, so it is asked first.
    pub fn allocate(&mut self, stream: &Stream, pool: Option<&Pool>) -> Result<()> {
        let bytes = 2 * self.l2_bytes;
        if self.buffer.is_some() || bytes == 0 {
            return Ok(());
        }
        let buffer = match pool.and_then(|pool| pool(bytes)) {
            // Work on another stream may still be using what the pool has got back.
            Some(lent) => stream.context.wait().map(|()| lent)?,
            None => match DeviceMemory::new(&stream.context, bytes)? {
                Some(memory) => (memory.address, Box::new(memory) as _),
                None => bail!(
                    OutOfMemory,
                    "the device has no {} MiB left to flush its cache with: free some, or set `cache` to `warm`",
                    bytes >> 20
                ),
            },
        };
        zero(stream, self.buffer.insert(buffer).0, bytes)
    }

    /// Gives the buffer back, once `stream` has done with it.
    pub fn release(&mut self, stream: &Stream) {
        if let Some(_buffer) = self.buffer.take() {
            let _ = stream.wait();
        }
    }
}

fn zero(stream: &Stream, address: u64, bytes: usize) -> Result<()> {
    // SAFETY: the callers give the flush buffer, and no more than its size.
    stream.context.with(|driver| unsafe { driver.cuMemsetD8Async(address, 0, bytes, stream.raw) })
}
