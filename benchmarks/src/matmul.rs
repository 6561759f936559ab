//! A tiled single-precision matrix product, without tensor cores.

use gpu_timing::{Bench, DeviceKind, Figure, Outcome};

use crate::gpu::{GROUP, Gpu, on_both_backends};

const TILE: usize = 128;
const MOST_FLOPS_ON_A_CPU: usize = 1 << 31;

on_both_backends!("matmul", matmul(m: u16, n: u16, k: u16), tags = ["compute"], no_batch = true,
    axes = ((m, n, k) = [(250, 300, 70), (1024, 1024, 256), (8192, 256, 1024), (4096, 4096, 4096)]));

fn matmul<G: Gpu>(bench: &mut Bench<G>, m: u16, n: u16, k: u16) -> Outcome {
    if [m, n, k].contains(&0) {
        return Err("`m`, `n` and `k` must be above zero".into());
    }
    let (gpu, sizes) = (bench.device(), [m, n, k].map(u32::from));
    let [m, n, k] = [m, n, k].map(usize::from);
    if gpu.info().kind == DeviceKind::Cpu && 2 * m * n * k > MOST_FLOPS_ON_A_CPU {
        return bench.skip("this shape takes too long on a CPU");
    }
    // Small whole numbers, so that every sum is exact in any order.
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |count| (0..count).map(|_| f32::from(random.i8(-4..=4))).collect::<Vec<_>>();
    let (a, b) = (matrix(m * k), matrix(k * n));
    let buffers = [&gpu.upload(&a)?, &gpu.upload(&b)?, &gpu.zeroed(4 * m * n)?];
    let kernel = gpu.kernel(include_str!("kernels/matmul.c").into(), "matmul", "")?;
    bench.flops(2 * m * n * k).headline("Matrix product, float", Figure::FlopsPerSecond);
    // SAFETY: the matrices have those sizes, and the kernel guards their edges.
    bench.run(|| unsafe { gpu.launch(&kernel, m.div_ceil(TILE) * n.div_ceil(TILE), GROUP, &buffers, &sizes) })?;

    // Freivalds' check: C v must equal A (B v), which costs no more than reading the matrices.
    let times = |matrix: &[f32], vector: &[f64]| -> Vec<f64> {
        matrix.chunks(vector.len()).map(|row| row.iter().zip(vector).map(|(&x, y)| f64::from(x) * y).sum()).collect()
    };
    let vector: Vec<_> = (0..n).map(|_| f64::from(random.u16(1..))).collect();
    crate::check::same(&times(&gpu.download(buffers[2], m * n)?, &vector), &times(&a, &times(&b, &vector)))
}
