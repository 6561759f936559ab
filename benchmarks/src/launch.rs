//! What the smallest kernel costs.

use gpu_timing::{Bench, Figure, Host, Outcome};

use crate::gpu::{Gpu, on_both_backends};

#[derive(Clone, gpu_timing::AxisValue)]
enum Seen {
    /// The kernel's own time.
    Device,
    /// From the launch until the host knows that it has finished.
    RoundTrip,
}

on_both_backends!("launch", launch(seen: Seen), tags = ["latency"], axes = (seen = [Seen::Device, Seen::RoundTrip]));

fn launch<G: Gpu>(bench: &mut Bench<G>, seen: Seen) -> Outcome {
    let gpu = bench.device();
    let kernel = gpu.kernel("KERNEL store(GLOBAL uint *out, uint value) { *out = value; }", "store", "")?;
    let (out, mut launches) = (gpu.zeroed(4)?, 0);
    match seen {
        Seen::Device => bench.headline("Smallest kernel", Figure::Time),
        Seen::RoundTrip => bench.headline("Launch and wait", Figure::Time).on(Host),
    };
    bench.run(|| {
        launches += 1;
        // SAFETY: the arguments are the kernel's.
        let queued = unsafe { gpu.launch(&kernel, 1, 1, &[&out], &[launches]) }?;
        if let Seen::RoundTrip = seen {
            gpu.wait()?;
        }
        Ok(queued)
    })?;
    crate::check::same(&gpu.download(&out, 1)?, &[launches])
}
