//! Work that is more than one launch of our own.

use gpu_timing::cudarc::cublas::sys::{cublasMath_t, cublasOperation_t::CUBLAS_OP_N, cublasSetMathMode};
use gpu_timing::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use gpu_timing::{Bench, Cuda, KernelFindingKind, Outcome, gpu_benchmark};

use crate::planted::{Kernel, N, buffers};

#[gpu_benchmark(axes = (math = ["fp32", "tf32"]))]
fn product(bench: &mut Bench<Cuda>, math: &str) -> Outcome {
    let (gpu, n) = (bench.device(), 2048);
    let (blas, [input, mut output]) = (CudaBlas::new(gpu.stream().clone())?, buffers(gpu.stream())?);
    if math == "tf32" {
        // SAFETY: the handle is live.
        unsafe { cublasSetMathMode(*blas.handle(), cublasMath_t::CUBLAS_TF32_TENSOR_OP_MATH) }.result()?;
    }
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    let shape = GemmConfig { transa, transb, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
    bench.flops(2 * (n as usize).pow(3));
    // SAFETY: the buffers are larger than the matrices.
    bench.run(|| Ok(unsafe { blas.gemm(shape, &input, &input, &mut output) }?))?;
    crate::judge(bench, KernelFindingKind::ComputeBound);
    Ok(())
}

#[gpu_benchmark]
fn several(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let (stream, mut buffers) = (gpu.stream(), buffers(gpu.stream())?);
    let kernels = ["triad", "eight_way", "triad", "fp32"].map(|name| Kernel::new(&gpu, name));
    let kernels = kernels.into_iter().collect::<Outcome<Vec<_>>>()?;
    bench.run(|| {
        stream.memset_zeros(&mut buffers[1])?;
        kernels.iter().try_for_each(|kernel| kernel.launch(stream, &mut buffers))
    })?;
    crate::judge(bench, KernelFindingKind::BankConflicts);
    Ok(())
}

/// The reset's kernel must be in neither the facts nor the counters. The declared bytes are half of the true ones.
#[gpu_benchmark]
fn with_reset(bench: &mut Bench<Cuda>) -> Outcome {
    let gpu = bench.device();
    let (stream, reset, work) = (gpu.stream(), Kernel::new(&gpu, "fp64")?, Kernel::new(&gpu, "wide_copy")?);
    bench.reads::<f32>(2 * N as usize).writes::<f32>(2 * N as usize);
    bench.run_with_reset(&mut buffers(stream)?, |it| reset.launch(stream, it), |it| work.launch(stream, it))?;
    crate::judge(bench, KernelFindingKind::MemoryBound);
    Ok(())
}
