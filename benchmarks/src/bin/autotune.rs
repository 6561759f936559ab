//! Scores `Measurer::fastest` on a CUDA device: how long it takes, and how near its pick is to the best by CUPTI.

use std::time::Instant;

use gpu_timing::cudarc::driver::{LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Measurer, Outcome, Settings, Timing};

const SOURCE: &str = r#"
extern "C" __global__ void scale(const float* __restrict__ from, float* __restrict__ to, unsigned n) {
    unsigned first = blockIdx.x * blockDim.x * ITEMS + threadIdx.x;
    #pragma unroll
    for (unsigned item = 0; item < ITEMS; ++item) {
        unsigned at = first + item * blockDim.x;
        if (at < n) to[at] = 2.0f * from[at];
    }
}"#;
const BLOCKS: [u32; 6] = [32, 64, 128, 256, 512, 1024];
const ITEMS: [u32; 6] = [1, 2, 4, 8, 16, 32];
const SIZES: [u32; 2] = [5 << 18, 14 << 20];
const RUNS: usize = 20;

fn main() -> Outcome {
    let gpu = Cuda::open(0)?;
    let mut configurations = Vec::new();
    for items in ITEMS {
        let kernel = gpu.compile_kernel_with(SOURCE, "scale", format!("-DITEMS={items}"))?;
        configurations.extend(BLOCKS.map(|block| (block, items, kernel.clone())));
    }
    let room = SIZES[1] as usize;
    let (from, mut to) = (gpu.stream().alloc_zeros::<f32>(room)?, gpu.stream().alloc_zeros::<f32>(room)?);
    let mut launch = |n: u32, index: usize| {
        let (block, items, kernel) = &configurations[index];
        let grid_dim = (n.div_ceil(block * items), 1, 1);
        let shape = LaunchConfig { grid_dim, block_dim: (*block, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: those are the kernel's arguments, and both buffers hold `n` values.
        Outcome::Ok(unsafe { gpu.stream().launch_builder(kernel).arg(&from).arg(&mut to).arg(&n).launch(shape) }?)
    };
    let indices = 0..configurations.len();

    // All races come first, as CUPTI stays attached once it has been used.
    let mut picks = SIZES.map(|_| Vec::new());
    for (n, picks) in SIZES.into_iter().zip(&mut picks) {
        for _ in 0..RUNS {
            let began = Instant::now();
            let race = Measurer::new(gpu.stream())?.fastest(indices.clone(), |&index| launch(n, index))?;
            picks.push((*race.best(), race.ties().count(), began.elapsed().as_secs_f64()));
        }
    }

    let mut settings = Settings::default();
    (settings.timer, settings.no_batch) = (Timing::Cupti, true);
    let mut cupti = Measurer::with_settings(gpu.stream(), settings)?;
    println!("{} configurations on {}", indices.len(), gpu.info().name);
    for (n, picks) in SIZES.into_iter().zip(picks) {
        let micros = |index| Outcome::Ok(cupti.measure(|| launch(n, index))?.cold.median_s * 1e6);
        let truth = indices.clone().map(micros).collect::<Outcome<Vec<_>>>()?;
        let best = truth.iter().copied().fold(f64::INFINITY, f64::min);
        let is_near = |micros: f64| micros <= best + (0.03 * best).max(0.1);
        let (near, slowest) =
            (truth.iter().filter(|&&it| is_near(it)).count(), truth.iter().copied().fold(0.0, f64::max));
        println!("n={n}: by CUPTI {best:.2} to {slowest:.2} µs, and {near} within 3 % or 0.1 µs of the best");
        for &(index, ties, seconds) in &picks {
            let (block, items, _) = configurations[index];
            println!("  block={block} items={items}: {:.2} µs, {ties} ties, found in {seconds:.3} s", truth[index]);
        }
        let longest = picks.iter().map(|&(.., seconds)| seconds).fold(0.0, f64::max);
        let good = picks.iter().filter(|&&(index, ..)| is_near(truth[index])).count();
        println!("  {good} of {RUNS} picks are that near. The longest search took {longest:.3} s.");
    }
    Ok(())
}
