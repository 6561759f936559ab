//! A copy within the device's memory.

use std::collections::BTreeMap;
use std::sync::Mutex;

use gpu_timing::cudarc::driver::result::{malloc_sync, memset_d8_async};
use gpu_timing::cudarc::driver::{CudaSlice, DevicePtrMut, LaunchConfig, PushKernelArg};
use gpu_timing::{Backend, Bench, Cuda, Host, OpenCl, Outcome, gpu_benchmark};

use crate::check;
use crate::gpu::{Gpu, Source};

const EXPONENTS: [u32; 4] = [16, 20, 24, 28];
const ELEMENT_BYTES: usize = 16;
const BLOCK: usize = 256;

/// What the yardstick's other programs fill their source with. The data is part of the work: by CUPTI, 16 MiB of
/// varied words take about 1 % longer to copy.
const TIMED_BYTE: u8 = 0x5a;

/// Declares the traffic, and returns the number of words to copy.
fn declare<B: Backend>(bench: &mut Bench<B>, bytes: usize) -> Outcome<usize> {
    if bytes == 0 || !bytes.is_multiple_of(ELEMENT_BYTES) {
        return Err(format!("`bytes` must be a multiple of {ELEMENT_BYTES}, and above zero").into());
    }
    bench.reads::<u8>(bytes).writes::<u8>(bytes);
    Ok(bytes / size_of::<u32>())
}

/// Each CUDA device's source and target. Where the buffers lie changes a copy's true time by up to 4 %,
/// so every size uses the start of one pair, as the yardstick's reference does.
static BUFFERS: Mutex<BTreeMap<usize, [CudaSlice<u8>; 2]>> = Mutex::new(BTreeMap::new());

fn buffers(gpu: &Cuda, bytes: usize) -> Outcome<[CudaSlice<u8>; 2]> {
    let kept = BUFFERS.lock().unwrap().remove(&gpu.ordinal()).filter(|[source, _]| source.num_bytes() >= bytes);
    let bytes = bytes.max(1 << EXPONENTS[3]);
    // SAFETY: the slice takes over an allocation of its size, which is written before it is read.
    let allocate = || Outcome::Ok(unsafe { gpu.stream().upgrade_device_ptr(malloc_sync(bytes)?, bytes) });
    kept.map_or_else(|| Ok([allocate()?, allocate()?]), Ok)
}

#[gpu_benchmark(name = "copy", axes = (bytes = pow2(EXPONENTS)))]
fn on_cuda(bench: &mut Bench<Cuda>, bytes: usize) -> Outcome {
    let gpu = bench.device();
    let (stream, kernel) = (gpu.stream(), gpu.compile(include_str!("kernels/yardstick.cu"))?.load_function("copy")?);
    let count = declare(bench, bytes)?;
    let [mut source, mut target] = buffers(&gpu, bytes)?;
    let elements = (bytes / ELEMENT_BYTES) as u64;
    let blocks = u32::try_from(elements.div_ceil(BLOCK as u64))?;
    let shape = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (BLOCK as u32, 1, 1), shared_mem_bytes: 0 };
    let copy = |source: &CudaSlice<u8>, target: &mut CudaSlice<u8>| {
        // SAFETY: the arguments are the kernel's, and both buffers hold `elements`.
        Ok(unsafe { stream.launch_builder(&kernel).arg(source).arg(target).arg(&elements).launch(shape) }?)
    };

    // SAFETY: the source holds that many bytes.
    unsafe { memset_d8_async(source.device_ptr_mut(stream).0, TIMED_BYTE, bytes, stream.cu_stream()) }?;
    stream.memset_zeros(&mut target)?;
    bench.run(|| copy(&source, &mut target))?;
    check::on_device(&gpu, &target, count, |_| u32::from_ne_bytes([TIMED_BYTE; 4]))?;

    // Equal bytes would hide a wrong index.
    stream.memcpy_htod(bytemuck::cast_slice::<_, u8>(&check::pattern(count)), &mut source.slice_mut(..bytes))?;
    copy(&source, &mut target)?;
    check::on_device(&gpu, &target, count, check::word)?;
    BUFFERS.lock().unwrap().insert(gpu.ordinal(), [source, target]);
    Ok(())
}

#[gpu_benchmark(name = "copy", parameters = (max_time = 0.3), axes = (bytes = pow2(EXPONENTS)))]
fn on_opencl(bench: &mut Bench<OpenCl>, bytes: usize) -> Outcome {
    portably(bench, bytes)
}

#[cfg(feature = "wgpu-31")]
#[gpu_benchmark(name = "copy", parameters = (max_time = 0.3), axes = (bytes = pow2(EXPONENTS)))]
fn on_wgpu(bench: &mut Bench<gpu_timing::wgpu31::Wgpu>, bytes: usize) -> Outcome {
    portably(bench, bytes)
}

fn portably<G: Gpu>(bench: &mut Bench<G>, bytes: usize) -> Outcome {
    const SOURCE: Source = Source { c: include_str!("kernels/copy.cl"), wgsl: include_str!("kernels/copy.wgsl") };
    let gpu = bench.device();
    if gpu.info().max_allocation_bytes.is_some_and(|largest| bytes as u64 > largest) {
        return bench.skip("the device has no buffer this large");
    }
    let (kernel, words) = (gpu.kernel(SOURCE, "copy", "")?, check::pattern(declare(bench, bytes)?));
    let (source, target, elements) = (gpu.upload(&words)?, gpu.zeroed(bytes)?, u32::try_from(bytes / ELEMENT_BYTES)?);
    // A shader knows its buffers' lengths.
    let numbers = if G::USES_WGSL { vec![] } else { vec![elements] };
    // SAFETY: the arguments are the kernel's, and both buffers hold `elements`.
    bench.run(|| unsafe {
        gpu.launch(&kernel, (elements as usize).div_ceil(BLOCK), BLOCK, &[&source, &target], &numbers)
    })?;
    check::on_device(&gpu, &target, words.len(), check::word)
}

#[gpu_benchmark(name = "copy", parameters = (max_time = 0.3), axes = (bytes = pow2(EXPONENTS)))]
fn on_host(bench: &mut Bench<Host>, bytes: usize) -> Outcome {
    let words = check::pattern(declare(bench, bytes)?);
    // Half a page from the source: on AMD's Zen, memcpy is ten times slower between nearly equal page offsets.
    const PAGE: usize = 4096;
    let mut room = vec![0; words.len() + PAGE];
    let offset = (words.as_ptr().addr() + PAGE / 2).wrapping_sub(room.as_ptr().addr()) % PAGE;
    let copied = &mut room[offset / size_of::<u32>()..][..words.len()];
    bench.run(|| {
        copied.copy_from_slice(&words);
        Ok(())
    })?;
    check::same(copied, &words)
}
