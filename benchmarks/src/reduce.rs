//! A sum of words, down to one for each 64 KiB.

use gpu_timing::{Bench, Figure, Outcome};

use crate::check;
use crate::gpu::{GROUP, Gpu, Source, beyond_cache_bytes, on_all_backends};

const SOURCE: Source = Source { c: include_str!("kernels/reduce.c"), wgsl: include_str!("kernels/reduce.wgsl") };
const WORDS_A_GROUP: usize = GROUP * 16 * 4;

on_all_backends!("reduce", reduce(), tags = ["bandwidth"], no_batch = true);

fn reduce<G: Gpu>(bench: &mut Bench<G>) -> Outcome {
    let gpu = bench.device();
    let count = beyond_cache_bytes(gpu.info()) / 4;
    let groups = count / WORDS_A_GROUP;
    let (words, sums, kernel) = (gpu.zeroed(4 * count)?, gpu.zeroed(4 * groups)?, gpu.kernel(SOURCE, "reduce", "")?);
    // SAFETY: there is an item for each word.
    gpu.submit(&mut unsafe { gpu.launch(&gpu.kernel(SOURCE, "fill", "")?, count / GROUP, GROUP, &[&words], &[]) }?);
    bench.items(count).reads::<u32>(count).writes::<u32>(groups).headline("Reduction", Figure::BytesPerSecond);
    // SAFETY: the groups cover the words, and each has a sum.
    bench.run(|| unsafe { gpu.launch(&kernel, groups, GROUP, &[&words, &sums], &[]) })?;
    check::on_device(&gpu, &sums, groups, |group| {
        (group * WORDS_A_GROUP..).take(WORDS_A_GROUP).map(check::word).fold(0, u32::wrapping_add)
    })
}
