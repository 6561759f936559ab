//! Work of many kinds, on which `scripts/timer-error` compares the default timer with CUPTI.

use gpu_timing::cudarc::cublas::sys::{cublasOperation_t, is_culib_present};
use gpu_timing::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use gpu_timing::cudarc::driver::result::{memcpy_dtoh_async, memcpy_htod_async};
use gpu_timing::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use gpu_timing::cudarc::driver::{DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

use crate::check;

#[repr(C)]
struct Large([u32; 1000]);

// SAFETY: it is plain words, laid out as the kernels' `Words` are.
unsafe impl DeviceRepr for Large {}

#[gpu_benchmark(tags = ["variety"], on_request = true, axes = ((kernel, blocks, threads, shared_kib, launches) = [
    ("first", 1, 1, 0, 1),
    ("first", 1, 1, 0, 2),
    ("first", 1, 1, 0, 10),
    ("first", 128, 1024, 0, 1),
    ("first", 65_536, 128, 0, 1),
    ("each", 1024, 256, 0, 1),
    ("each", 65_536, 256, 0, 1),
    ("each", 1024, 256, 0, 3),
    ("argument_128", 1, 32, 0, 1),
    ("argument_1k", 1, 32, 0, 1),
    ("argument_4k", 1, 32, 0, 1),
    ("through_shared", 128, 256, 1, 1),
    ("through_shared", 128, 256, 48, 1),
    ("through_shared", 128, 256, 200, 1),
    ("contended", 256, 256, 0, 1),
    ("long_code", 1, 1, 0, 1),
    ("local_array", 128, 128, 0, 1),
]))]
fn variety_kernels(
    bench: &mut Bench<Cuda>,
    kernel: &str,
    blocks: u32,
    threads: u32,
    shared_kib: u32,
    launches: u32,
) -> Outcome {
    let gpu = bench.device();
    let (stream, function) = (gpu.stream(), gpu.compile(include_str!("kernels/variety.cu"))?.load_function(kernel)?);
    let shape =
        LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: shared_kib << 10 };
    if function.set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (shared_kib << 10).try_into()?).is_err()
    {
        return bench.skip("the device has less shared memory");
    }
    let mut counts = stream.alloc_zeros::<u32>((blocks as usize * threads as usize).max(4))?;
    let (large, mut launched) = (Large([1; 1000]), 0u32);
    bench.run(|| {
        for _ in 0..launches {
            let mut launch = stream.launch_builder(&function);
            launch.arg(&mut counts);
            // A kernel with a shorter argument takes the start of this one.
            if kernel.starts_with("argument") {
                launch.arg(&large);
            }
            // SAFETY: the arguments are the kernel's, and there is a count for each thread.
            unsafe { launch.launch(shape) }?;
            launched += 1;
        }
        Ok(())
    })?;
    let adds = if kernel == "contended" { blocks * threads.div_ceil(4) } else { 1 };
    // A graph's replays run without a call, so they can only add to the count.
    match stream.clone_dtoh(&counts.slice(..1))?[0] {
        count if count >= launched.wrapping_mul(adds) => Ok(()),
        count => Err(format!("{launched} launches counted only {count}").into()),
    }
}

#[gpu_benchmark(tags = ["variety"], on_request = true, axes = (
    bytes = pow2([12, 20, 26]),
    operation = ["memset", "copy", "upload", "download", "raw_upload", "raw_download"],
))]
fn variety_memory(bench: &mut Bench<Cuda>, bytes: usize, operation: &str) -> Outcome {
    let gpu = bench.device();
    let (stream, words) = (gpu.stream(), check::pattern(bytes / 4));
    let (mut source, mut target) = (stream.clone_htod(&words)?, stream.alloc_zeros::<u32>(words.len())?);
    // SAFETY: it is written before it is read.
    let mut pinned = unsafe { gpu.context().alloc_pinned_with_flags::<u32>(words.len(), 0) }?;
    let start = if operation.ends_with("upload") { words.clone() } else { vec![0; words.len()] };
    pinned.as_mut_slice()?.copy_from_slice(&start);
    // cudarc's own copies each record two events, to track the buffers. The raw ones do not.
    let (from, to, host) = (source.device_ptr(stream).0, target.device_ptr(stream).0, &raw mut *pinned.as_mut_slice()?);
    bench.run(|| match operation {
        "memset" => Ok(stream.memset_zeros(&mut source)?),
        "copy" => Ok(stream.memcpy_dtod(&source, &mut target)?),
        "upload" => Ok(stream.memcpy_htod(&pinned, &mut target)?),
        "download" => Ok(stream.memcpy_dtoh(&source, &mut pinned)?),
        // SAFETY: both ends have one size, and are left alone until the stream has been waited for.
        "raw_upload" => Ok(unsafe { memcpy_htod_async(to, &*host, stream.cu_stream()) }?),
        // SAFETY: as above.
        "raw_download" => Ok(unsafe { memcpy_dtoh_async(&mut *host, from, stream.cu_stream()) }?),
        _ => Err("the operations are memset, copy, upload, download, raw_upload and raw_download".into()),
    })?;
    stream.synchronize()?;
    match operation {
        "memset" => check::same(&stream.clone_dtoh(&source)?, &vec![0; words.len()]),
        "download" | "raw_download" => check::same(pinned.as_slice()?, &words),
        _ => check::same(&stream.clone_dtoh(&target)?, &words),
    }
}

/// A kernel with transfers around it, by the driver's own calls.
#[gpu_benchmark(tags = ["variety"], on_request = true, axes = (
    bytes = pow2([12, 20]),
    steps = ["upload+kernel", "kernel+download", "upload+kernel+download"],
))]
fn variety_steps(bench: &mut Bench<Cuda>, bytes: usize, steps: &str) -> Outcome {
    let gpu = bench.device();
    let (stream, kernel) = (gpu.stream(), gpu.compile(include_str!("kernels/variety.cu"))?.load_function("reverse")?);
    let words = check::pattern(bytes / 4);
    let blank = || stream.alloc_zeros::<u32>(words.len());
    let (source, target) = (if steps.starts_with("upload") { blank()? } else { stream.clone_htod(&words)? }, blank()?);
    // SAFETY: it is written before it is read.
    let mut pinned = unsafe { gpu.context().alloc_pinned_with_flags::<u32>(2 * words.len(), 0) }?;
    let (sent, received) = pinned.as_mut_slice()?.split_at_mut(words.len());
    sent.copy_from_slice(&words);
    received.fill(0);
    let (from, to, count) = (source.device_ptr(stream).0, target.device_ptr(stream).0, u32::try_from(words.len())?);
    let shape = LaunchConfig::for_num_elems(count);
    // SAFETY: all four buffers hold `count` words, and are left alone until the stream has been waited for.
    bench.run(|| unsafe {
        steps.split('+').try_for_each(|step| match step {
            "upload" => Ok(memcpy_htod_async(from, sent, stream.cu_stream())?),
            "kernel" => Ok(stream.launch_builder(&kernel).arg(&from).arg(&to).arg(&count).launch(shape).map(drop)?),
            "download" => Ok(memcpy_dtoh_async(received, to, stream.cu_stream())?),
            _ => Err("the steps are upload, kernel and download, joined by `+`".into()),
        })
    })?;
    let result = stream.clone_dtoh(&target)?;
    stream.synchronize()?;
    check::each(if steps.ends_with("download") { received } else { &result }, |index| words[words.len() - 1 - index])
}

#[gpu_benchmark(tags = ["variety"], on_request = true, axes = (n = [128, 1024]))]
fn variety_cublas(bench: &mut Bench<Cuda>, n: u16) -> Outcome {
    // SAFETY: it only tries to load cuBLAS.
    if !unsafe { is_culib_present() } {
        return bench.skip("cuBLAS was not found");
    }
    let (gpu, side, n) = (bench.device(), usize::from(n), i32::from(n));
    let (stream, blas) = (gpu.stream(), CudaBlas::new(gpu.stream().clone())?);
    let values: Vec<f32> = (0..side * side).map(|index| (index % 61) as f32).collect();
    let identity: Vec<f32> = (0..side * side).map(|index| f32::from(index % (side + 1) == 0)).collect();
    let (a, b, mut c) =
        (stream.clone_htod(&values)?, stream.clone_htod(&identity)?, stream.alloc_zeros::<f32>(side * side)?);
    let plain = cublasOperation_t::CUBLAS_OP_N;
    let product =
        GemmConfig { transa: plain, transb: plain, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
    // SAFETY: all three matrices are n by n.
    bench.flops(2 * side.pow(3)).run(|| Ok(unsafe { blas.gemm(product, &a, &b, &mut c) }?))?;
    check::same(&stream.clone_dtoh(&c)?, &values)
}
