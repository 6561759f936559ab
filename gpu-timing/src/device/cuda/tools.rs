//! The kernels and buffers that measuring needs in a context.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::discover::{Device, L2_BYTES, MULTIPROCESSORS, THREADS_PER_MULTIPROCESSOR};
use super::driver::OUT_OF_MEMORY;
use super::gate::{Gate, Mapped};
use super::library::Handle;
use super::stream::{Context, Event, Stream};
use crate::device::sampler::{Cache, Direction};
use crate::error::{Result, bail};

const PTX: &str = concat!(include_str!("kernels.ptx"), "\0");
const FLUSH_BLOCK: u32 = 256;
const FLUSH_ELEMENT_BYTES: usize = 16;

/// A much smaller upload travels among the stream's commands, and needs no copy engine.
type LittleCopy = [AtomicU64; 512];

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

struct DeviceMemory {
    address: u64,
    context: Context,
}

impl DeviceMemory {
    /// `None` if the device has too little left.
    fn new(context: &Context, bytes: usize) -> Result<Option<Self>> {
        let mut address = 0;
        // SAFETY: it writes one address.
        context.with(|driver| match unsafe { driver.cuMemAlloc_v2(&mut address, bytes) } {
            Err(fault) if fault.status == OUT_OF_MEMORY => Ok(None),
            result => result.map(|()| Some(Self { address, context: context.clone() })),
        })
    }
}

impl Drop for DeviceMemory {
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
    /// Starts and stops in turn.
    pub events: Vec<Event>,
    empty: Handle,
    flush: Handle,
    clock: Handle,
    multiprocessors: u32,
    l2_bytes: usize,
    flush_buffer: Option<DeviceMemory>,
    little_copy: Option<(Mapped<LittleCopy>, DeviceMemory)>,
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
            little_copy: None,
            clock_readings: Mapped::new(context)?,
            _owned: [module, side],
        })
    }

    pub fn launch_empty(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel has no parameters.
        unsafe { launch(stream, self.empty, 1, 1, [0; 3]) }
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

    /// `before_events` makes a clean flush leave room for the work, so that it evicts nothing that events need.
    pub fn flush(&mut self, stream: &Stream, cache: Cache, before_events: bool) -> Result<()> {
        if cache == Cache::Warm || self.l2_bytes == 0 {
            return Ok(());
        }
        let address = self.flush_address(stream)?;
        // Reading one cache's worth leaves some lines behind, so read two. nvbench writes one.
        let elements = 2 * self.l2_bytes / FLUSH_ELEMENT_BYTES;
        let reread = if before_events { elements / 4 } else { 0 };
        let blocks = ((elements + reread) as u32).div_ceil(FLUSH_BLOCK);
        // SAFETY: the buffer holds twice the cache, and the arguments are the kernel's.
        unsafe {
            match cache {
                Cache::Dirty => {
                    stream.context.with(|driver| driver.cuMemsetD8Async(address, 0, self.l2_bytes, stream.raw))
                }
                _ => launch(stream, self.flush, blocks, FLUSH_BLOCK, [address, elements as u64, reread as u64]),
            }
        }
    }

    fn flush_address(&mut self, stream: &Stream) -> Result<u64> {
        if let Some(buffer) = &self.flush_buffer {
            return Ok(buffer.address);
        }
        let bytes = 2 * self.l2_bytes;
        let Some(buffer) = DeviceMemory::new(&stream.context, bytes)? else {
            bail!(
                "the device has no {} MiB left to flush its cache with: free some, or use `--cache warm`",
                bytes >> 20
            );
        };
        let address = self.flush_buffer.insert(buffer).address;
        // SAFETY: the buffer has that size.
        stream.context.with(|driver| unsafe { driver.cuMemsetD8Async(address, 0, bytes, stream.raw) })?;
        Ok(address)
    }

    pub fn copy_a_little(&mut self, stream: &Stream, direction: Direction) -> Result<()> {
        const BYTES: usize = size_of::<LittleCopy>();
        let (pinned, memory) = match &mut self.little_copy {
            Some(ends) => ends,
            none => match DeviceMemory::new(&stream.context, BYTES)? {
                Some(memory) => none.insert((Mapped::new(&stream.context)?, memory)),
                None => bail!("the device has no memory left for the timer's own copy of {BYTES} bytes: free some"),
            },
        };
        // SAFETY: both ends have that size, and nothing else uses them.
        stream.context.with(|driver| unsafe {
            match direction {
                Direction::ToDevice => driver.cuMemcpyHtoDAsync_v2(memory.address, pinned.host, BYTES, stream.raw),
                Direction::ToHost => driver.cuMemcpyDtoHAsync_v2(pinned.host, memory.address, BYTES, stream.raw),
            }
        })
    }

    /// Queues the first or the second reading of the clocks.
    pub fn read_clocks(&self, stream: &Stream, second: bool) -> Result<()> {
        let address = self.clock_readings.address + if second { 16 } else { 0 };
        // SAFETY: the kernel stores 16 aligned bytes there.
        unsafe { launch(stream, self.clock, self.multiprocessors, 1, [address, 0, 0]) }
    }

    /// The mean clock between the two readings, unless one of them missed multiprocessor 0.
    pub fn take_clock_hz(&self) -> Option<f64> {
        let [ns, cycles, later_ns, later_cycles] =
            self.clock_readings.get().each_ref().map(|reading| reading.swap(0, Ordering::SeqCst));
        (ns > 0 && later_ns > ns && later_cycles > cycles)
            .then(|| (later_cycles - cycles) as f64 * 1e9 / (later_ns - ns) as f64)
    }
}

/// # Safety
/// `arguments` must start with what `function` expects.
unsafe fn launch(stream: &Stream, function: Handle, grid: u32, block: u32, arguments: [u64; 3]) -> Result<()> {
    let pointers = arguments.each_ref().map(std::ptr::from_ref);
    // SAFETY: the driver copies the arguments before it returns.
    stream.context.with(|driver| unsafe {
        driver.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream.raw, pointers.as_ptr(), std::ptr::null())
    })
}
