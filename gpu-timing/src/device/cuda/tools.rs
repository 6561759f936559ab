//! The kernels and buffers that measuring needs in a context.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::discover::{Device, L2_BYTES, MULTIPROCESSORS, THREADS_PER_MULTIPROCESSOR};
use super::driver::OUT_OF_MEMORY;
use super::gate::{Gate, Mapped};
use super::graph::Graph;
use super::library::Handle;
use super::stream::{Context, Event, Stream};
use crate::device::Mark;
use crate::device::sampler::Cache;
use crate::error::{Result, bail};

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");
const FLUSH_BLOCK: u32 = 256;
const FLUSH_ELEMENT_BYTES: usize = 16;

/// A driver object, with the call that releases it.
pub(super) struct Owned {
    pub raw: Handle,
    context: Context,
    release: Release,
}

type Release = unsafe fn(&super::driver::Driver, Handle) -> Result<(), super::driver::Fault>;

impl Owned {
    /// # Safety
    /// `create` must make an object that `release` frees.
    pub unsafe fn new(
        context: &Context,
        create: impl FnOnce(&super::driver::Driver, *mut Handle) -> Result<(), super::driver::Fault>,
        release: Release,
    ) -> Result<Self> {
        let mut raw = Handle::NULL;
        context.with(|driver| create(driver, &mut raw))?;
        Ok(Self { raw, context: context.clone(), release })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `new`'s caller paired the object with this call.
        let _ = self.context.with(|driver| unsafe { (self.release)(driver, self.raw) });
    }
}

struct FlushBuffer {
    address: u64,
    context: Context,
}

impl Drop for FlushBuffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the driver waits for the device before freeing it.
        let _ = self.context.with(|driver| unsafe { driver.cuMemFree_v2(self.address) });
    }
}

pub(super) struct Tools {
    pub device: Device,
    pub gate: Gate,
    /// A stream that the user's work never sees.
    pub side: Stream,
    /// Starts and stops in turn. Fresh ones for each state would come in another order, which moves
    /// the overhead by 0.3 µs.
    pub events: Vec<Event>,
    empty: Handle,
    flush: Handle,
    clock: Handle,
    multiprocessors: u32,
    l2_bytes: usize,
    flush_buffer: Option<FlushBuffer>,
    /// An empty kernel's time, and the clock at which it was taken.
    empty_kernel: Option<(f64, Option<f64>)>,
    /// Nanoseconds and cycles at the start of a round, then at its end.
    clock_readings: Mapped<[AtomicU64; 4]>,
    _owned: [Owned; 2],
}

impl Tools {
    pub fn new(context: &Context) -> Result<Self> {
        use super::driver::Driver;
        const NON_BLOCKING: u32 = 1;
        // SAFETY: each object is paired with its own release, and the PTX ends in NUL.
        let (module, side) = unsafe {
            (
                Owned::new(
                    context,
                    |driver, raw| driver.cuModuleLoadData(raw, PTX.as_ptr().cast()),
                    Driver::cuModuleUnload,
                )?,
                Owned::new(
                    context,
                    |driver, raw| driver.cuStreamCreate(raw, NON_BLOCKING),
                    Driver::cuStreamDestroy_v2,
                )?,
            )
        };
        let function = |name: &CStr| {
            let mut raw = Handle::NULL;
            // SAFETY: the module is loaded.
            context.with(|driver| unsafe { driver.cuModuleGetFunction(&mut raw, module.raw, name.as_ptr()) })?;
            Result::<_>::Ok(raw)
        };
        let device = Device::of(context)?;
        Ok(Self {
            device,
            gate: Gate::new(context)?,
            side: Stream { raw: side.raw, context: context.clone(), _owner: None },
            events: Vec::new(),
            empty: function(c"gpu_timing_empty")?,
            flush: function(c"gpu_timing_flush")?,
            clock: function(c"gpu_timing_clock")?,
            multiprocessors: device.attribute(MULTIPROCESSORS)? as u32,
            l2_bytes: device.attribute(L2_BYTES)? as usize,
            flush_buffer: None,
            empty_kernel: None,
            clock_readings: Mapped::new(context)?,
            _owned: [module, side],
        })
    }

    pub fn launch_empty(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel has no parameters.
        unsafe { launch(stream, self.empty, 1, 1, [0; 2]) }
    }

    /// Launches an empty kernel that cannot start until it has every multiprocessor to itself.
    pub fn launch_exclusive(&self, stream: &Stream) -> Result<()> {
        const BLOCK: u32 = 512;
        let blocks = self.multiprocessors * (self.device.attribute(THREADS_PER_MULTIPROCESSOR)? as u32 / BLOCK);
        // SAFETY: the kernel has no parameters.
        stream.context.with(|driver| unsafe {
            driver.cuLaunchCooperativeKernel(self.empty, blocks, 1, 1, BLOCK, 1, 1, 0, stream.raw, std::ptr::null())
        })
    }

    pub fn flush(&mut self, stream: &Stream, cache: Cache) -> Result<()> {
        if cache == Cache::Warm || self.l2_bytes == 0 {
            return Ok(());
        }
        let address = self.flush_address(stream)?;
        // Reading one cache's worth leaves some lines behind, so read two. nvbench writes one.
        let elements = 2 * self.l2_bytes / FLUSH_ELEMENT_BYTES;
        let blocks = (elements as u32).div_ceil(FLUSH_BLOCK);
        // SAFETY: the buffer holds twice the cache, and the arguments are the kernel's.
        unsafe {
            match cache {
                Cache::Dirty => {
                    stream.context.with(|driver| driver.cuMemsetD8Async(address, 0, self.l2_bytes, stream.raw))
                }
                _ => launch(stream, self.flush, blocks, FLUSH_BLOCK, [address, elements as u64]),
            }
        }
    }

    fn flush_address(&mut self, stream: &Stream) -> Result<u64> {
        if let Some(buffer) = &self.flush_buffer {
            return Ok(buffer.address);
        }
        let (mut address, bytes) = (0, 2 * self.l2_bytes);
        // SAFETY: it writes one address.
        let allocated = stream.context.with(|driver| match unsafe { driver.cuMemAlloc_v2(&mut address, bytes) } {
            Err(fault) if fault.status == OUT_OF_MEMORY => Ok(false),
            result => result.map(|()| true),
        })?;
        if !allocated {
            bail!(
                "the device has no {} MiB left to flush its cache with: free some, or use `--cache warm`",
                bytes >> 20
            );
        }
        self.flush_buffer = Some(FlushBuffer { address, context: stream.context.clone() });
        // SAFETY: the buffer has that size.
        stream.context.with(|driver| unsafe { driver.cuMemsetD8Async(address, 0, bytes, stream.raw) })?;
        Ok(address)
    }

    /// Queues the first or the second reading of the clocks.
    pub fn read_clocks(&self, stream: &Stream, second: bool) -> Result<()> {
        let address = self.clock_readings.address + if second { 16 } else { 0 };
        // SAFETY: the kernel stores 16 aligned bytes there.
        unsafe { launch(stream, self.clock, self.multiprocessors, 1, [address, 0]) }
    }

    /// The mean clock between the two readings, unless one of them missed multiprocessor 0.
    pub fn take_clock_hz(&self) -> Option<f64> {
        let [ns, cycles, later_ns, later_cycles] =
            self.clock_readings.get().each_ref().map(|reading| reading.swap(0, Ordering::SeqCst));
        (ns > 0 && later_ns > ns && later_cycles > cycles)
            .then(|| (later_cycles - cycles) as f64 * 1e9 / (later_ns - ns) as f64)
    }

    /// It is taken again only at another clock. The first reading is the true one: later graphs
    /// have read 0.18 µs higher.
    pub fn empty_kernel_s(&mut self, clock_hz: Option<f64>) -> Result<f64> {
        let is_same_clock =
            |then: Option<f64>| then.zip(clock_hz).is_none_or(|(then, now)| (now / then - 1.0).abs() < 0.05);
        let reading = match self.empty_kernel {
            Some((time, then)) if is_same_clock(then) => (time, then),
            _ => (self.time_a_node()?, clock_hz),
        };
        Ok(self.empty_kernel.insert(reading).0)
    }

    /// The time that each node adds to a graph of empty kernels, which is what a profiler gives for
    /// one of them.
    fn time_a_node(&self) -> Result<f64> {
        const NODES: usize = 200;
        const REPLAYS: usize = 5;
        let side = self.side.clone();
        let (graph, launched) = Graph::capture(&side, || (0..NODES).try_for_each(|_| self.launch_empty(&side)))?;
        launched?;
        let graph = graph?;
        let events = (0..=REPLAYS).map(|_| Event::new(&side.context)).collect::<Result<Vec<_>>>()?;
        // The replays queue behind the first, which uploads the graph.
        for event in &events {
            graph.launch(&side)?;
            event.record(&side)?;
        }
        events[REPLAYS].wait()?;
        let mut shortest = f64::INFINITY;
        for pair in events.windows(2) {
            shortest = shortest.min(pair[1].seconds_since(&pair[0])?);
        }
        Ok(shortest / NODES as f64)
    }
}

/// # Safety
/// `arguments` must start with what `function` expects.
unsafe fn launch(stream: &Stream, function: Handle, grid: u32, block: u32, arguments: [u64; 2]) -> Result<()> {
    let pointers = arguments.each_ref().map(std::ptr::from_ref);
    // SAFETY: the driver copies the arguments before it returns.
    stream.context.with(|driver| unsafe {
        driver.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream.raw, pointers.as_ptr(), std::ptr::null())
    })
}
