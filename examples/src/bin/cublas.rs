//! A library that owns its stream. `bench.on` moves the measurement there.

use gpu_timing::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use gpu_timing::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

#[gpu_benchmark(axes = (n = [512, 2048]))]
fn sgemm(bench: &mut Bench<Cuda>, n: i32) -> Outcome {
    let stream = bench.device().context().new_stream()?;
    let (blas, side) = (CudaBlas::new(stream.clone())?, usize::try_from(n)?);
    let (ones, mut product) = (stream.clone_htod(&vec![1f32; side * side])?, stream.alloc_zeros::<f32>(side * side)?);
    let shape = GemmConfig {
        transa: CUBLAS_OP_N,
        transb: CUBLAS_OP_N,
        m: n,
        n,
        k: n,
        alpha: 1.0,
        lda: n,
        ldb: n,
        beta: 0.0,
        ldc: n,
    };
    bench.on(&stream).flops(2 * side.pow(3));
    // SAFETY: all the matrices are n by n.
    bench.run(|| Ok(unsafe { blas.gemm(shape, &ones, &ones, &mut product) }?))?;
    assert!(stream.clone_dtoh(&product)?.iter().all(|&sum| sum == n as f32));
    Ok(())
}

gpu_timing::main!();
