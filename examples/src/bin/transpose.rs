//! From a naive transpose to a fast one. Each variant mends what `explain` finds in the one before.

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Bench, Cuda, Outcome, gpu_benchmark};

const SOURCE: &str = r#"
// A warp reads along a row and writes down a column, so each of its stores touches 32 sectors.
extern "C" __global__ void naive(const float *in, float *out, int n) {
    int column = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 32 + threadIdx.y;
    for (int i = 0; i < 32; i += 8) out[column * n + row + i] = in[(row + i) * n + column];
}

// The block turns its tile in shared memory, so that both its loads and its stores go along rows.
template <int PADDING> __device__ void turn(const float *in, float *out, int n) {
    __shared__ float tile[32][32 + PADDING];
    int x = threadIdx.x, y = threadIdx.y;
    for (int i = 0; i < 32; i += 8) tile[y + i][x] = in[(blockIdx.y * 32 + y + i) * n + blockIdx.x * 32 + x];
    __syncthreads();
    for (int i = 0; i < 32; i += 8) out[(blockIdx.x * 32 + y + i) * n + blockIdx.y * 32 + x] = tile[x][y + i];
}

// With 32 words in a row, a column of the tile is all in one bank. With 33, it is in all 32 banks.
extern "C" __global__ void tiled(const float *in, float *out, int n) { turn<0>(in, out, n); }
extern "C" __global__ void padded(const float *in, float *out, int n) { turn<1>(in, out, n); }
"#;

#[gpu_benchmark(axes = (variant = ["naive", "tiled", "padded"]), baseline = (variant = "naive"), explain = true)]
fn transpose(bench: &mut Bench<Cuda>, variant: &str) -> Outcome {
    let (gpu, n) = (bench.device(), 4096u32);
    let (stream, kernel) = (gpu.stream(), gpu.compile_kernel(SOURCE, variant)?);
    let values: Vec<f32> = (0..n * n).map(|index| index as f32).collect();
    let (input, mut output) = (stream.clone_htod(&values)?, stream.alloc_zeros::<f32>(values.len())?);
    let tiles = LaunchConfig { grid_dim: (n / 32, n / 32, 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 };
    bench.reads::<f32>(values.len()).writes::<f32>(values.len());
    // SAFETY: the arguments are the kernel's, and both matrices are n by n.
    bench.run(|| Ok(unsafe { stream.launch_builder(&kernel).arg(&input).arg(&mut output).arg(&n).launch(tiles) }?))?;

    let turned = stream.clone_dtoh(&output)?;
    assert!((0..n * n).all(|index| turned[index as usize] == (index % n * n + index / n) as f32));
    Ok(())
}

gpu_timing::main!();
