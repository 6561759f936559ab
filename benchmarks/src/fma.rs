//! The peak rate of fused multiply-adds.

use gpu_timing::{Bench, DeviceInfo, DeviceKind, Figure, Outcome};

use crate::check;
use crate::gpu::{GROUP, Gpu, Source, on_all_backends};
use crate::real::{Real, Reals};

/// Enough to cover an FMA's latency on a CPU's two ports.
const CHAINS: usize = 8;
/// Steps of each chain in one pass of the loop, whose own instructions then do not count.
const STEPS: usize = 32;
const ROUNDS: usize = 128;
const SEED_SETS: usize = 64;

on_all_backends!("fma", fma<T>(), tags = ["compute"], no_batch = true, axes = (T = Reals));

fn fma<G: Gpu, T: Real>(bench: &mut Bench<G>) -> Outcome {
    let gpu = bench.device();
    let device = gpu.info();
    if !T::is_supported(device) {
        return bench.skip("the device has no double precision");
    }
    // A WGSL runtime for the CPU makes its own vectors of invocations. wgpu does not tell how many units there are.
    let (lanes, usual_units, groups_a_unit) = match device.kind {
        DeviceKind::Cpu => (if G::USES_WGSL { 1 } else { 32 / size_of::<T>() }, 1, 8),
        _ => (1, 32, 48),
    };
    let groups = device.compute_units.unwrap_or(usual_units) as usize * groups_a_unit;
    let vector = if lanes == 1 { T::C.to_owned() } else { format!("{}{lanes}", T::C) };
    let kernel = gpu.kernel(
        Source { c: include_str!("kernels/fma.c"), wgsl: include_str!("kernels/fma.wgsl") },
        "chains",
        &format!("-DV={vector} -DCHAINS={CHAINS} -DSTEPS={STEPS}"),
    )?;

    // The chains grow slowly, so that each step and each seed shows in the result.
    let (factor, term) = (T::from(1.0001f32), T::from(0.125f32));
    let starts: Vec<T> = (0..SEED_SETS * CHAINS * lanes).map(|index| T::from(index as u16)).collect();
    let (seeds, values) =
        (gpu.upload(&[vec![factor; lanes], vec![term; lanes], starts.clone()].concat())?, groups * GROUP * lanes);
    let out = gpu.zeroed(values * size_of::<T>())?;
    let flops = 2 * values * CHAINS * STEPS * ROUNDS;
    bench.flops(flops).headline(format!("FMA, {}", T::C), Figure::FlopsPerSecond);
    // SAFETY: the seeds are laid out as the kernel reads them, and there is an output for each item.
    bench.run(|| unsafe { gpu.launch(&kernel, groups, GROUP, &[&seeds, &out], &[ROUNDS as u32]) })?;
    if let Some((peak, seconds)) = peak::<T>(device).zip(bench.measurement().map(|times| times.cold.quoted_s())) {
        bench.column("Of peak FLOP/s", format!("{:.1}%", 100.0 * flops as f64 / seconds / peak));
    }

    let check_by = |step: &dyn Fn(T) -> T| {
        let ends: Vec<T> = starts.iter().map(|&start| (0..STEPS * ROUNDS).fold(start, |x, _| step(x))).collect();
        check::on_device(&gpu, &out, values, |index| {
            let (set, lane) = (index / lanes % SEED_SETS, index % lanes);
            (1..CHAINS)
                .fold(ends[set * CHAINS * lanes + lane], |sum, chain| sum + ends[(set * CHAINS + chain) * lanes + lane])
        })
    };
    // WGSL lets `fma` round its product.
    check_by(&|x| x.mul_add(factor, term))
        .or_else(|fused| if G::USES_WGSL { check_by(&|x| x * factor + term) } else { Err(fused) })
}

/// At the rated clock, from the lanes that NVIDIA lists for each compute capability.
fn peak<T>(device: &DeviceInfo) -> Option<f64> {
    let (single, double) = match device.details.get("sm_version")? {
        700 | 800 => (64, 32),
        750 => (64, 2),
        860 | 890 => (128, 2),
        900 => (128, 64),
        _ => return None,
    };
    let lanes = if size_of::<T>() == 4 { single } else { double };
    Some(2.0 * (lanes * device.compute_units? * device.clock_hz?) as f64)
}
