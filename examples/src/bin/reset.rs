//! Work that consumes its input. Without the reset, every call but the first would sort sorted data.

use gpu_timing::{Bench, Host, Outcome, gpu_benchmark};

#[gpu_benchmark(axes = (n = pow2([14])))]
fn sort(bench: &mut Bench<Host>, n: u32) -> Outcome {
    let shuffled: Vec<_> = (0..n).map(|index| index.wrapping_mul(2_654_435_761)).collect();
    let mut values = shuffled.clone();
    let restore = |values: &mut Vec<u32>| {
        values.copy_from_slice(&shuffled);
        Ok(())
    };
    bench.items(values.len()).run_with_reset(&mut values, restore, |values| {
        values.sort_unstable();
        Ok(())
    })?;
    assert!(values.is_sorted());
    Ok(())
}

gpu_timing::main!();
