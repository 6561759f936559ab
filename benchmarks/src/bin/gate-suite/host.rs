//! Four host states, each limited by another part of the processor. All can be slowed.

use std::hint::black_box;

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};

fn keys(count: u64) -> Outcome<Vec<u32>> {
    let mut random = fastrand::Rng::with_seed(1);
    Ok((0..crate::slowed(count)?).map(|_| random.u32(..)).collect())
}

#[gpu_benchmark]
fn host_hash(bench: &mut Bench<Host>) -> Outcome {
    let keys = keys(20_000)?;
    bench.run(|| Ok(black_box(&keys).iter().fold(0u32, |hash, key| (hash ^ key).wrapping_mul(0x0100_0193))))
}

#[gpu_benchmark]
fn host_sum(bench: &mut Bench<Host>) -> Outcome {
    let keys = keys(50_000)?;
    bench.run(|| Ok(black_box(&keys).iter().map(|&key| u64::from(key)).sum::<u64>()))
}

#[gpu_benchmark]
fn host_copy(bench: &mut Bench<Host>) -> Outcome {
    let keys = keys(1 << 18)?;
    let mut copy = vec![0; keys.len()];
    bench.run(|| {
        black_box(&mut copy).copy_from_slice(&keys);
        Ok(())
    })
}

#[gpu_benchmark]
fn host_sort(bench: &mut Bench<Host>) -> Outcome {
    let keys = keys(10_000)?;
    bench.run(|| {
        let mut sorted = keys.clone();
        sorted.sort_unstable();
        Ok(sorted)
    })
}
