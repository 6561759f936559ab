//! Host and device see each other's writes.

use gpu_timing::Outcome;

use super::{KERNELS, POISON, mix, pattern, same};
use crate::{Grain, Rig, Svm, launch};

const ITEMS: usize = 256;
/// Words on each side of the output that no kernel should touch.
const MARGIN: usize = 3;

/// The device transforms what the host wrote, twice, so that a stale copy on either side shows.
pub fn both_directions(rig: &Rig, grain: Grain) -> Outcome {
    let kernel = rig.kernel(KERNELS, "transform")?;
    let (mut input, mut output) = (Svm::new(rig, grain, ITEMS)?, Svm::new(rig, grain, ITEMS + 2 * MARGIN)?);
    for round in 0..2 {
        let (values, mut expected) = (pattern(round, ITEMS), vec![POISON; ITEMS + 2 * MARGIN]);
        if round == 0 || !rig.breaks("second write") {
            input.write(&values)?;
        }
        output.write(&expected)?;
        // SAFETY: both have room for every item, and the host waits.
        unsafe { launch(rig, &kernel, ITEMS, &[&input, &output.at(MARGIN)]) }?.wait()?;
        for (index, &value) in values.iter().enumerate() {
            expected[MARGIN + index] = mix(value, index as u32);
        }
        same(&format!("the output of round {round}"), &output.read()?, &expected)?;
    }
    Ok(())
}

/// The device reads and writes 64-bit words from the start of a host allocation to its end.
pub fn large_allocation(rig: &Rig, bytes: usize) -> Outcome {
    // Few, since each may fault in a huge page.
    const SPOTS: usize = 128;
    let kernel = rig.kernel(KERNELS, "touch_sparsely")?;
    let words = bytes / size_of::<u64>();
    let (memory, stride) = (Svm::<u64>::new(rig, Grain::System, words)?, (words - 1) / (SPOTS - 1));
    let stride_bytes = (stride * size_of::<u64>()) as u64;
    let value = |spot: usize| (spot as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    // SAFETY: every spot is inside the allocation, and the host waits before it reads.
    let found: Vec<_> = unsafe {
        (0..SPOTS).for_each(|spot| memory.at(spot * stride).write(value(spot)));
        launch(rig, &kernel, SPOTS, &[&memory, &stride_bytes])?.wait()?;
        (0..SPOTS).map(|spot| memory.at(spot * stride).read()).collect()
    };
    let expected: Vec<_> = (0..SPOTS).map(|spot| (!value(spot)).wrapping_add(spot as u64 * stride_bytes)).collect();
    same("the touched words", &found, &expected)
}
