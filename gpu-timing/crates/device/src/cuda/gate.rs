//! Holds streams back until the host writes a word in mapped memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use base::Result;

use super::driver::Driver;
use super::stream::{Context, Owned, Stream};
use super::watchdog::Watchdog;

/// Zeroed host memory that the device can reach. `T` is made of atomic integers.
pub(super) struct Mapped<T> {
    pub host: Owned,
    pub address: u64,
    _holds: std::marker::PhantomData<T>,
}

/// Types for which all zeros is a value, and which the device may write at any time.
pub(super) trait Shareable: Sync {}
impl Shareable for AtomicU32 {}
impl<const N: usize> Shareable for [AtomicU64; N] {}

impl<T: Shareable> Mapped<T> {
    pub fn new(context: &Context) -> Result<Self> {
        const DEVICE_MAP: u32 = 2;
        let (bytes, mut address) = (size_of::<T>(), 0);
        // SAFETY: the memory has that size, and is aligned for any integer. The driver waits for the device to free it.
        unsafe {
            let host = Owned::new(context, |it, raw| it.cuMemHostAlloc(raw, bytes, DEVICE_MAP), Driver::cuMemFreeHost)?;
            host.raw.0.cast::<u8>().write_bytes(0, bytes);
            context.with(|driver| driver.cuMemHostGetDevicePointer_v2(&mut address, host.raw, 0))?;
            Ok(Self { host, address, _holds: std::marker::PhantomData })
        }
    }

    pub fn get(&self) -> &T {
        // SAFETY: the memory lives as long as `self`, and `T` is `Shareable`.
        unsafe { &*self.host.raw.0.cast() }
    }
}

/// Each hold has a ticket, and is let go when the word reaches that ticket.
pub(super) struct Gate {
    word: Arc<Mapped<AtomicU32>>,
    last_ticket: u32,
    watchdog: Watchdog,
}

impl Gate {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { word: Arc::new(Mapped::new(context)?), last_ticket: 0, watchdog: Watchdog::new()? })
    }

    /// Holds `stream` for at most `deadline`, which becomes the deadline of earlier holds too.
    pub fn hold(&mut self, stream: &Stream, deadline: Duration) -> Result<u32> {
        const CYCLIC_AT_LEAST: u32 = 0;
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let (ticket, word) = (self.last_ticket, self.word.clone());
        self.watchdog.arm(deadline, move || word.get().store(ticket, Ordering::SeqCst));
        // SAFETY: the word outlives the wait, because it is only freed with the gate open.
        stream.context.with(|driver| unsafe {
            driver.cuStreamWaitValue32_v2(stream.raw, self.word.address, ticket, CYCLIC_AT_LEAST)
        })?;
        Ok(ticket)
    }

    /// Lets go the holds up to `ticket`.
    pub fn admit(&self, ticket: u32) {
        self.word.get().fetch_max(ticket, Ordering::SeqCst);
    }

    pub fn open(&self) {
        self.word.get().store(self.last_ticket, Ordering::SeqCst);
        self.watchdog.disarm();
    }

    /// Whether the watchdog had to let the latest hold go.
    pub fn lapsed(&self) -> bool {
        self.watchdog.fired()
    }
}
