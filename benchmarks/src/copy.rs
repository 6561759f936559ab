//! A copy within the device's memory.

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE};
use gpu_timing::opencl3::types::CL_BLOCKING;
use gpu_timing::{Backend, Bench, Cuda, Host, OpenCl, Outcome, gpu_benchmark};

use crate::check;

const EXPONENTS: [u32; 4] = [16, 20, 24, 28];
const ELEMENT_BYTES: usize = 16;
const BLOCK: usize = 256;

/// Declares the traffic, and returns the words to copy.
fn input<B: Backend>(bench: &mut Bench<B>, bytes: usize) -> Outcome<Vec<u32>> {
    if bytes == 0 || !bytes.is_multiple_of(ELEMENT_BYTES) {
        return Err(format!("`bytes` must be a multiple of {ELEMENT_BYTES}, and above zero").into());
    }
    bench.reads::<u8>(bytes).writes::<u8>(bytes);
    Ok(check::pattern(bytes / size_of::<u32>()))
}

#[gpu_benchmark(name = "copy", axes = (bytes = pow2(EXPONENTS)))]
fn on_cuda(bench: &mut Bench<Cuda>, bytes: usize) -> Outcome {
    let gpu = bench.device();
    let (stream, kernel) = (gpu.stream(), gpu.compile(include_str!("kernels/yardstick.cu"))?.load_function("copy")?);
    let mut target = stream.alloc_zeros::<u32>(bytes / size_of::<u32>())?;
    let words = input(bench, bytes)?;
    let source = stream.clone_htod(&words)?;
    let elements = (bytes / ELEMENT_BYTES) as u64;
    let blocks = u32::try_from(elements.div_ceil(BLOCK as u64))?;
    let shape = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK as u32, 1, 1), shared_mem_bytes: 0 };
    bench.run(|| {
        // SAFETY: the arguments are the kernel's, and both buffers hold `elements`.
        Ok(unsafe { stream.launch_builder(&kernel).arg(&source).arg(&mut target).arg(&elements).launch(shape) }?)
    })?;
    check::same(&stream.clone_dtoh(&target)?, &words)
}

#[gpu_benchmark(name = "copy", axes = (bytes = pow2(EXPONENTS)))]
fn on_opencl(bench: &mut Bench<OpenCl>, bytes: usize) -> Outcome {
    let gpu = bench.device();
    if gpu.info().max_allocation_bytes.is_some_and(|largest| bytes as u64 > largest) {
        return bench.skip("the device has no buffer this large");
    }
    let kernel = Kernel::create(&*gpu.compile(include_str!("kernels/copy.cl"))?, "copy")?;
    let mut words = input(bench, bytes)?;
    let mut copied = vec![0u32; words.len()];
    // SAFETY: the buffer takes a copy of exactly that slice.
    let buffer = |words: &mut [u32]| unsafe {
        Buffer::<u32>::create(
            gpu.context(),
            CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
            words.len(),
            words.as_mut_ptr().cast(),
        )
    };
    let (source, target) = (buffer(&mut words)?, buffer(&mut copied)?);
    let elements = bytes / ELEMENT_BYTES;
    bench.run(|| {
        let mut launch = ExecuteKernel::new(&kernel);
        launch.set_global_work_size(elements.next_multiple_of(BLOCK));
        // SAFETY: the arguments are the kernel's, and both buffers hold `elements`.
        Ok(unsafe {
            launch.set_arg(&source).set_arg(&target).set_arg(&(elements as u64)).enqueue_nd_range(gpu.queue())
        }?)
    })?;
    // SAFETY: the read blocks, and the slice is the buffer's size.
    unsafe { gpu.queue().enqueue_read_buffer(&target, CL_BLOCKING, 0, &mut copied, &[]) }?;
    check::same(&copied, &words)
}

#[gpu_benchmark(name = "copy", axes = (bytes = pow2(EXPONENTS)))]
fn on_host(bench: &mut Bench<Host>, bytes: usize) -> Outcome {
    let words = input(bench, bytes)?;
    let mut copied = vec![0; words.len()];
    bench.run(|| {
        copied.copy_from_slice(&words);
        Ok(())
    })?;
    check::same(&copied, &words)
}
