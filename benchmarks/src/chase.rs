//! The latency of a load, by one item that follows a random cycle through more and more memory.

use gpu_timing::{Bench, Figure, Outcome};

use crate::gpu::{Gpu, on_both_backends};

const SOURCE: &str = include_str!("kernels/chase.c");
const LINE_BYTES: usize = 128;

/// Enough that the misses of a small cycle's first lap, in each launch, do not count. It is odd, so
/// that no launch is a whole number of laps.
const STEPS: u32 = 65_537;

on_both_backends!("chase", chase(bytes: usize), tags = ["latency"], cache = Warm, no_batch = true, axes = (bytes = pow2([14, 17, 20, 23, 28])));

fn chase<G: Gpu>(bench: &mut Bench<G>, bytes: usize) -> Outcome {
    let (gpu, lines) = (bench.device(), bytes / LINE_BYTES);
    if lines < 2 || bytes as u64 > gpu.info().max_allocation_bytes.unwrap_or(u64::MAX).min(1 << 33) {
        return bench.skip("the cycle needs from 256 bytes up to 8 GiB, in one of the device's buffers");
    }
    let mut order: Vec<u32> = (0..lines as u32).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order[1..]);
    let mut next = vec![0; lines];
    (0..lines).for_each(|step| next[order[step] as usize] = order[(step + 1) % lines]);

    let (buffer, position, kernel) = (gpu.zeroed(bytes)?, gpu.zeroed(4)?, gpu.kernel(SOURCE.into(), "chase", "")?);
    // SAFETY: there is an item for each line.
    unsafe {
        gpu.launch(&gpu.kernel(SOURCE.into(), "link_lines", "")?, lines, 1, &[&gpu.upload(&next)?, &buffer], &[])
    }?;
    // SAFETY: every link leads to a line of the buffer.
    let walk = |steps| unsafe { gpu.launch(&kernel, 1, 1, &[&buffer, &position], &[steps]) };
    // A whole lap, to bring in as much as the cache will hold.
    if gpu.info().cache_bytes.is_none_or(|cache| bytes as u64 <= cache) {
        walk(lines as u32)?;
    }
    bench.items(STEPS as usize).headline(format!("Load latency in {}", exact_size(bytes)), Figure::TimePerItem);
    bench.run(|| walk(STEPS))?;
    if let Some(seconds) = bench.measurement().map(|times| times.cold.quoted_s()) {
        bench.column("ns a load", (seconds * 1e10 / f64::from(STEPS)).round() / 10.0);
    }

    let where_now = || Outcome::Ok(gpu.download::<u32>(&position, 1)?[0] / 32);
    let from = where_now()?;
    walk(STEPS)?;
    crate::check::same(&[where_now()?], &[(0..STEPS).fold(from, |line, _| next[line as usize])])
}

/// Never rounded, because the summary keeps only the best of the states that share a label.
fn exact_size(bytes: usize) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}

#[test]
fn a_size_is_not_rounded() {
    assert_eq!([256, 1 << 14, 3 << 19, 1 << 28].map(exact_size), ["256 bytes", "16 KiB", "1536 KiB", "256 MiB"]);
}
