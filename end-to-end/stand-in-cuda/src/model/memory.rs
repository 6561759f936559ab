//! Device memory and pinned host memory, in one address space.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::folder::misuse;
use crate::personality::MEMORY_BYTES;
use crate::status::{ILLEGAL_ADDRESS, INVALID_VALUE, OUT_OF_MEMORY, Result};
use crate::table::Handle;

/// Above any address of the host's.
const FIRST_DEVICE_ADDRESS: u64 = 1 << 60;
const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Pinned,
    /// Device memory that was allocated in a capture. Any replay may use it, so it is never freed or counted.
    Graph,
}

/// Gives pinned memory the alignment that the driver's has.
#[derive(Clone)]
#[repr(C, align(256))]
struct Block([u8; ALIGNMENT]);

pub struct Allocation {
    pub kind: Kind,
    pub context: Handle,
    pub bytes: usize,
    /// Empty while device memory is all zeros, so that a flush buffer costs the host nothing.
    blocks: Vec<Block>,
}

impl Allocation {
    /// A pointer and not a slice, because the host keeps a pointer of its own to pinned memory.
    fn start(&mut self) -> *mut u8 {
        if self.blocks.is_empty() {
            self.blocks = vec![Block([0; ALIGNMENT]); self.bytes.div_ceil(ALIGNMENT)];
        }
        self.blocks.as_mut_ptr().cast()
    }
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// Device addresses are never used twice, so a freed one always faults.
    addresses_used: u64,
}

impl Memory {
    pub fn allocate(&mut self, context: Handle, kind: Kind, bytes: usize) -> Result<u64> {
        if bytes > self.free_bytes(context) {
            return Err(OUT_OF_MEMORY);
        }
        let mut allocation = Allocation { kind, context, bytes: bytes.max(1), blocks: Vec::new() };
        let mut address = FIRST_DEVICE_ADDRESS + self.addresses_used;
        self.addresses_used += (bytes + 1).next_multiple_of(ALIGNMENT) as u64;
        if kind == Kind::Pinned {
            address = allocation.start().expose_provenance() as u64;
        }
        self.allocations.insert(address, allocation);
        Ok(address)
    }

    pub fn free(&mut self, address: u64) -> Result {
        match self.allocations.get(&address).map(|allocation| allocation.kind) {
            None => {
                return Err(misuse(INVALID_VALUE, format_args!("{address:#x} was freed twice, or never allocated")));
            }
            Some(Kind::Graph) => {}
            Some(_) => drop(self.allocations.remove(&address)),
        }
        Ok(())
    }

    pub fn free_all(&mut self, context: Handle) {
        self.allocations.retain(|_, allocation| allocation.context != context);
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(move |allocation| allocation.kind == kind)
    }

    pub fn free_bytes(&self, context: Handle) -> usize {
        let own = self.of_kind(Kind::Device).filter(|allocation| allocation.context == context);
        MEMORY_BYTES - own.map(|allocation| allocation.bytes).sum::<usize>()
    }

    /// `None` for pageable memory, of which the driver knows nothing.
    pub fn kind(&self, address: u64) -> Option<Kind> {
        let (start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.bytes as u64).then_some(allocation.kind)
    }

    /// The allocation that holds these bytes, and their offset in it.
    fn find(&mut self, address: u64, bytes: usize) -> Result<(&mut Allocation, usize)> {
        let before = self.allocations.range_mut(..=address).next_back();
        let found = before.map(|(start, allocation)| (allocation, (address - start) as usize));
        found.filter(|(allocation, offset)| offset.saturating_add(bytes) <= allocation.bytes).ok_or_else(|| {
            misuse(ILLEGAL_ADDRESS, format_args!("the device used {bytes} bytes at {address:#x}, in no allocation"))
        })
    }

    pub fn check(&mut self, address: u64, bytes: usize) -> Result {
        self.find(address, bytes).map(drop)
    }

    /// The host's pointer to these bytes, which is valid until they are freed.
    pub fn pointer(&mut self, address: u64, bytes: usize) -> Result<*mut u8> {
        self.find(address, bytes).map(|(allocation, offset)| allocation.start().wrapping_add(offset))
    }

    /// Reads atomically, since the host may be writing.
    pub fn word(&mut self, address: u64) -> Result<u32> {
        let word = Some(self.pointer(address, 4)?.cast::<u32>()).filter(|word| word.is_aligned());
        // SAFETY: the word is allocated and aligned.
        Ok(unsafe { AtomicU32::from_ptr(word.ok_or(ILLEGAL_ADDRESS)?) }.load(Ordering::SeqCst))
    }

    pub fn write(&mut self, address: u64, data: &[u8]) -> Result {
        // SAFETY: that many bytes are allocated there.
        unsafe { self.pointer(address, data.len())?.copy_from(data.as_ptr(), data.len()) };
        Ok(())
    }

    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result {
        if self.find(to, bytes)?.0.blocks.is_empty() && self.find(from, bytes)?.0.blocks.is_empty() {
            return Ok(());
        }
        // SAFETY: that many bytes are allocated at both ends.
        unsafe { self.pointer(to, bytes)?.copy_from(self.pointer(from, bytes)?, bytes) };
        Ok(())
    }

    pub fn fill(&mut self, address: u64, value: u8, bytes: usize) -> Result {
        if value == 0 && self.find(address, bytes)?.0.blocks.is_empty() {
            return Ok(());
        }
        // SAFETY: that many bytes are allocated there.
        unsafe { self.pointer(address, bytes)?.write_bytes(value, bytes) };
        Ok(())
    }
}
