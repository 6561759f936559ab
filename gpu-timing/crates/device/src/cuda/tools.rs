//! The kernels and buffers that measuring needs in a context.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};

use base::{Result, bail};

use super::discover::{Device, MULTIPROCESSORS, THREADS_PER_MULTIPROCESSOR};
use super::driver::{Driver, OUT_OF_MEMORY, cuda_version};
use super::gate::{Gate, Mapped};
use super::library::Handle;
use super::stream::{Context, Event, Owned, Stream};
use crate::api::Direction;

/// Empty kernels have arguments of up to this many steps, each of this size. The driver rounds up to such a step.
pub(super) const BULKY_STEPS: usize = 8;
const STEP_BYTES: usize = 256;

/// A much smaller upload travels among the stream's commands, and needs no copy engine.
type LittleCopy = [AtomicU64; 512];

pub(super) struct DeviceMemory {
    pub address: u64,
    context: Context,
}

impl DeviceMemory {
    /// `None` if the device has too little left.
    pub fn new(context: &Context, bytes: usize) -> Result<Option<Self>> {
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
    padded: Vec<Handle>,
    pub flush: Handle,
    /// Whether the device has cache lines that persist, and `flush` the instructions to evict them.
    pub has_persisting_lines: bool,
    clock: Handle,
    multiprocessors: u32,
    little_copy: Option<(Mapped<LittleCopy>, DeviceMemory)>,
    /// Nanoseconds and cycles at the start of a round, then at its end.
    clock_readings: Mapped<[AtomicU64; 4]>,
    _module: Owned,
}

impl Tools {
    pub fn new(context: &Context) -> Result<Self> {
        let device = Device::of(context)?;
        let has_persisting_lines = device.architecture()? >= 80 && cuda_version()? >= (11, 4);
        let ptx = ptx(has_persisting_lines);
        // SAFETY: the PTX ends in NUL, and a module is released by this call.
        let module = unsafe {
            Owned::new(context, |it, raw| it.cuModuleLoadData(raw, ptx.as_ptr().cast()), Driver::cuModuleUnload)
        }?;
        let function = |name: &CStr| {
            let mut raw = Handle::NULL;
            // SAFETY: the module is loaded.
            context.with(|driver| unsafe { driver.cuModuleGetFunction(&mut raw, module.raw, name.as_ptr()) })?;
            Result::<_>::Ok(raw)
        };
        Ok(Self {
            device,
            gate: Gate::new(context)?,
            side: Stream::aside(context)?,
            events: Vec::new(),
            empty: function(c"gpu_timing_empty")?,
            padded: (1..=BULKY_STEPS)
                .map(|steps| function(&CString::new(padded_name(steps)).unwrap_or_default()))
                .collect::<Result<_>>()?,
            has_persisting_lines,
            flush: function(c"gpu_timing_flush")?,
            clock: function(c"gpu_timing_clock")?,
            multiprocessors: device.attribute(MULTIPROCESSORS)? as u32,
            little_copy: None,
            clock_readings: Mapped::new(context)?,
            _module: module,
        })
    }

    pub fn launch_empty(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the kernel has no parameters.
        unsafe { launch(stream, self.empty, 1, 1, &[0; 0]) }
    }

    /// Launches an empty kernel with this many steps of arguments.
    pub fn launch_padded(&self, stream: &Stream, steps: usize) -> Result<()> {
        let Some(index) = steps.checked_sub(1) else { return self.launch_empty(stream) };
        // SAFETY: the kernel's one parameter is no longer than that.
        unsafe { launch(stream, self.padded[index], 1, 1, &[[0u8; BULKY_STEPS * STEP_BYTES]]) }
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
                Direction::ToDevice => driver.cuMemcpyHtoDAsync_v2(memory.address, pinned.host.raw, BYTES, stream.raw),
                Direction::ToHost => driver.cuMemcpyDtoHAsync_v2(pinned.host.raw, memory.address, BYTES, stream.raw),
            }
        })
    }

    /// Queues the first reading of the clocks, after which the kernel lingers for some cycles.
    pub fn start_clock(&self, stream: &Stream, cycles: u64) -> Result<()> {
        // SAFETY: the kernel stores 16 aligned bytes there.
        unsafe { launch(stream, self.clock, self.multiprocessors, 1, &[self.clock_readings.address, cycles]) }
    }

    /// Queues the second reading.
    pub fn stop_clock(&self, stream: &Stream) -> Result<()> {
        // SAFETY: as above.
        unsafe { launch(stream, self.clock, self.multiprocessors, 1, &[self.clock_readings.address + 16, 0]) }
    }

    /// The mean clock between the two readings, unless one of them missed multiprocessor 0.
    pub fn take_clock_hz(&self) -> Option<f64> {
        let [ns, cycles, later_ns, later_cycles] =
            self.clock_readings.get().each_ref().map(|reading| reading.swap(0, Ordering::SeqCst));
        (ns > 0 && later_ns > ns && later_cycles > cycles)
            .then(|| (later_cycles - cycles) as f64 * 1e9 / (later_ns - ns) as f64)
    }
}

fn padded_name(steps: usize) -> String {
    format!("gpu_timing_padded_{steps}")
}

/// The kernels' text, ending in NUL. Lines marked `//sm_80` need that architecture, and PTX 7.4.
fn ptx(is_sm_80: bool) -> String {
    let padded = |steps| {
        format!(
            ".visible .entry {}(.param .align 8 .b8 unused[{}])\n{{ ret; }}\n",
            padded_name(steps),
            steps * STEP_BYTES
        )
    };
    let text = format!("{}{}\0", include_str!("kernels.ptx"), String::from_iter((1..=BULKY_STEPS).map(padded)));
    match is_sm_80 {
        true => format!(".version 7.4\n.target sm_80\n{}", text.replace("//sm_80", "")),
        false => format!(".version 6.0\n.target sm_50\n{text}"),
    }
}

/// # Safety
/// `arguments` must be what `function` expects.
pub(super) unsafe fn launch<T, const N: usize>(
    stream: &Stream,
    function: Handle,
    grid: u32,
    block: u32,
    arguments: &[T; N],
) -> Result<()> {
    let pointers = arguments.each_ref().map(|argument| std::ptr::from_ref(argument).cast());
    // SAFETY: the driver copies the arguments before it returns.
    stream.context.with(|driver| unsafe {
        driver.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream.raw, pointers.as_ptr(), std::ptr::null())
    })
}
