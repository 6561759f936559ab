//! Single kernels.

use gpu_timing::KernelFindingKind::{self, *};
use gpu_timing::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use gpu_timing::{Bench, Cuda, ExplainedKernel, Outcome, gpu_benchmark};

pub const N: u32 = 1 << 24;

/// Each kernel's name and cause, its threads in all and in a block, and its dynamic shared memory.
const KERNELS: [(&str, KernelFindingKind, u32, u32, u32); 29] = [
    ("wide_copy", MemoryBound, N, 256, 0),
    ("triad", MemoryBound, N, 256, 0),
    ("offset_triad", MemoryBound, N, 256, 0),
    ("broadcast", MemoryBound, N, 256, 0),
    ("wide_shared", MemoryBound, N, 256, 0),
    ("tree_sum", MemoryBound, 1 << 20, 256, 0),
    ("cached", MemoryBound, 1 << 20, 256, 0),
    ("shared_doubles", MemoryBound, 1 << 20, 256, 0),
    ("fp32", ComputeBound, 1 << 21, 256, 0),
    ("fp64", ComputeBound, 1 << 21, 256, 0),
    ("special", ComputeBound, 1 << 21, 256, 0),
    ("hash", ComputeBound, 1 << 21, 256, 0),
    ("divergent", ComputeBound, 1 << 21, 256, 0),
    ("stride_2", Uncoalesced, N, 256, 0),
    ("stride_16", Uncoalesced, N / 4, 256, 0),
    ("scatter", Uncoalesced, N / 4, 256, 0),
    ("row_a_thread", Uncoalesced, 1 << 19, 256, 0),
    ("two_way", BankConflicts, 1 << 20, 256, 0),
    ("eight_way", BankConflicts, 1 << 20, 256, 0),
    ("indexed_array", LocalMemory, 1 << 20, 256, 0),
    ("spills", LocalMemory, 1 << 20, 256, 0),
    ("many_registers", LowOccupancy, 1 << 18, 128, 0),
    ("much_shared", LowOccupancy, N, 64, 48 << 10),
    ("tiny_blocks", LowOccupancy, 1 << 17, 8, 0),
    ("few_blocks", SmallGrid, 8 * 256, 256, 0),
    ("a_warp_each", SmallGrid, 256 * 32, 32, 0),
    ("one_busy_block", SmallGrid, 1024, 1024, 0),
    ("one_counter", LatencyBound, 1 << 17, 256, 0),
    ("brief", TooShort, 1 << 18, 256, 0),
];

pub struct Kernel {
    function: CudaFunction,
    shape: LaunchConfig,
    cause: KernelFindingKind,
}

/// The input and the output.
pub type Buffers = [CudaSlice<f32>; 2];

pub fn buffers(stream: &std::sync::Arc<CudaStream>) -> Outcome<Buffers> {
    Ok([stream.alloc_zeros(4 * N as usize)?, stream.alloc_zeros(4 * N as usize)?])
}

impl Kernel {
    pub fn new(gpu: &Cuda, name: &str) -> Outcome<Self> {
        let &(_, cause, all, threads, shared_mem_bytes) =
            KERNELS.iter().find(|kernel| kernel.0 == name).ok_or("there is no such kernel")?;
        let function = gpu.compile(include_str!("../../kernels/causes.cu"))?.load_function(name)?;
        let shape = LaunchConfig { grid_dim: (all / threads, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes };
        Ok(Self { function, shape, cause })
    }

    fn is_as_the_driver_says(&self, explained: &ExplainedKernel, gpu: &Cuda) -> Outcome<bool> {
        /// A launch gets no fewer, and CUPTI reports what it got.
        const FEWEST_REGISTERS: u32 = 16;
        let (function, LaunchConfig { grid_dim, block_dim, shared_mem_bytes }) = (&self.function, self.shape);
        let each =
            function.occupancy_max_active_blocks_per_multiprocessor(block_dim.0, shared_mem_bytes as usize, None)?;
        let at_once = u64::from(each) * gpu.info().compute_units.unwrap_or(0);
        Ok(explained.waves == Some(f64::from(grid_dim.0) / at_once as f64)
            && explained.registers == Some(FEWEST_REGISTERS.max(function.num_regs()? as u32))
            && explained.local_bytes == Some(function.local_size_bytes()? as u64))
    }

    pub fn launch(&self, stream: &CudaStream, [input, output]: &mut Buffers) -> Outcome {
        // SAFETY: the arguments are the kernel's, and no shape reaches past the buffers.
        unsafe { stream.launch_builder(&self.function).arg(&*input).arg(output).arg(&1u32).launch(self.shape) }?;
        Ok(())
    }
}

#[gpu_benchmark(axes = (kernel = KERNELS.map(|kernel| kernel.0)))]
fn planted(bench: &mut Bench<Cuda>, kernel: &str) -> Outcome {
    let gpu = bench.device();
    let (kernel, mut buffers) = (Kernel::new(&gpu, kernel)?, buffers(gpu.stream())?);
    bench.run(|| kernel.launch(gpu.stream(), &mut buffers))?;
    if let Some(explained) = bench.measurement().and_then(|times| times.kernels.first()) {
        let agrees = kernel.is_as_the_driver_says(explained, &gpu)?;
        bench.column("Facts", if agrees { "agree" } else { "DIFFER" });
    }
    crate::judge(bench, kernel.cause);
    Ok(())
}

#[gpu_benchmark(axes = (variant = ["naive", "tiled", "padded"]), baseline = (variant = "naive"))]
fn transpose(bench: &mut Bench<Cuda>, variant: &str) -> Outcome {
    const SIDE: u32 = 4096;
    let gpu = bench.device();
    let (stream, kernel) = (gpu.stream(), gpu.compile(include_str!("../../kernels/gate.cu"))?.load_function(variant)?);
    let [input, mut output] = buffers(stream)?;
    let shape = LaunchConfig { grid_dim: (SIDE / 32, SIDE / 32, 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 };
    bench.reads::<f32>(N as usize).writes::<f32>(N as usize);
    bench.run(|| {
        // SAFETY: the arguments are the kernel's, and both buffers hold the matrix.
        Ok(unsafe { stream.launch_builder(&kernel).arg(&input).arg(&mut output).arg(&SIDE).launch(shape) }?)
    })?;
    let cause = match variant {
        "naive" => Uncoalesced,
        "tiled" => BankConflicts,
        _ => MemoryBound,
    };
    crate::judge(bench, cause);
    Ok(())
}
