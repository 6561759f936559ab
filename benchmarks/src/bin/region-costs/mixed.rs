//! A program with several threads and streams, a graph and cuBLAS, for the yardstick's `regions.sh` to trace in two ways.

use gpu_timing::cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use gpu_timing::cudarc::cublas::{CudaBlas, Gemm, GemmConfig};
use gpu_timing::{Cuda, Host, Outcome, Profile, region};

use crate::cuda::{Spin, graph_of};

const STEPS: usize = 200;

pub fn run(gpu: &Cuda) -> Outcome {
    let (_profile, spin) = (Profile::start()?, Spin::new(gpu)?);
    let direct = |micros: u64| {
        let stream = gpu.context().new_stream()?;
        for _ in 0..STEPS {
            let _step = region!("direct", stream, label = micros);
            spin.launch(&stream, micros * 1000)?;
            let _inner = region!("inner");
            (0..3).try_for_each(|_| spin.launch(&stream, 10_000))?;
        }
        Outcome::Ok(stream.synchronize()?)
    };
    let replayed = || {
        let stream = gpu.context().new_stream()?;
        let graph = graph_of(&stream, || (0..20).try_for_each(|_| spin.launch(&stream, 15_000)))?;
        for _ in 0..STEPS {
            let _step = region!("graph", stream);
            graph.launch()?;
        }
        Outcome::Ok(stream.synchronize()?)
    };
    std::thread::scope(|scope| {
        let threads = [scope.spawn(|| direct(20)), scope.spawn(|| direct(50)), scope.spawn(replayed)];
        threads.into_iter().try_for_each(|thread| thread.join().expect("the thread does not panic"))
    })?;
    // Alone, since a product's time depends on what shares the device with it.
    products(gpu)
}

fn products(gpu: &Cuda) -> Outcome {
    const N: usize = 1024;
    let (stream, n) = (gpu.context().new_stream()?, N as i32);
    let (blas, ones) = (CudaBlas::new(stream.clone())?, stream.clone_htod(&vec![1f32; N * N])?);
    let mut product = stream.alloc_zeros::<f32>(N * N)?;
    let (transa, transb) = (CUBLAS_OP_N, CUBLAS_OP_N);
    let shape = GemmConfig { transa, transb, m: n, n, k: n, alpha: 1.0, lda: n, ldb: n, beta: 0.0, ldc: n };
    for _ in 0..STEPS {
        let _step = region!("cublas", Host);
        stream.memset_zeros(&mut product)?;
        // SAFETY: all the matrices are n by n.
        unsafe { blas.gemm(shape, &ones, &ones, &mut product) }?;
    }
    assert!(stream.clone_dtoh(&product)?.iter().all(|&sum| sum == N as f32));
    Ok(())
}
