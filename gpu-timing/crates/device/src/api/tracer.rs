//! What regions need from a profiler that records each kernel, copy and memset.

use std::sync::Arc;
use std::time::Instant;

use base::{DeviceInfo, Result};

/// Hears of each call that may queue work, on the thread that makes the call.
pub trait LaunchListener: Send + Sync {
    /// `is_single` promises that the call queues at most one piece of work. One that `is_ours` is a measurement's own,
    /// such as a flush.
    fn launching(&self, launch: u32, is_single: bool, is_ours: bool);

    /// All of the call's records have been delivered once [`Batch::delivered`] has reached `position`.
    fn launched(&self, launch: u32, position: u64);
}

/// One kernel, copy or memset that has run.
#[derive(Debug, Clone)]
pub struct Executed {
    /// The kernel's symbol, or the kind of copy.
    pub name: Arc<str>,
    pub launch: u32,
    pub device: usize,
    pub stream: u32,
    /// Its start and end on the host's clock, from the tracer's origin. `None` if the profiler has none.
    pub times_ns: Option<[i64; 2]>,
}

/// The records since the last batch, in no order.
#[derive(Debug, Default)]
pub struct Batch {
    pub work: Vec<Executed>,
    pub delivered: u64,
    /// How many records there was no room for.
    pub dropped: u64,
}

/// How hard to ask for records.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// Take what the profiler has handed over by itself.
    No,
    /// Ask for all that is complete, without waiting for the device.
    Complete,
    /// Wait for the device, and then take everything.
    Everything,
}

/// Tracing is on for as long as this lives.
pub trait Tracer: Send {
    fn take(&mut self, flush: Flush) -> Batch;

    /// What a reader must know about the times of the kernel with this symbol.
    fn caution(&self, symbol: &str) -> Option<&'static str>;
}

/// Takes the origin of the records' times.
type Start = fn(Instant, Arc<dyn LaunchListener>) -> Result<Box<dyn Tracer>>;

/// A backend's profiler.
#[derive(Clone, Copy)]
pub struct TracerKind {
    pub backend: &'static str,
    pub start: Start,
    pub describe: fn(usize) -> Result<DeviceInfo>,
}
