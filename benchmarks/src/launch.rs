//! What the smallest kernel costs.

use gpu_timing::{Bench, Figure, Host, Outcome};

use crate::gpu::{Gpu, Source, on_all_backends};

const SOURCE: Source = Source {
    c: "KERNEL store(GLOBAL uint *out, uint value) { *out = value; }",
    wgsl: "@group(0) @binding(0) var<storage, read_write> out: u32;
        @group(0) @binding(1) var<uniform> value: u32;
        @compute @workgroup_size(1) fn store() { out = value; }",
};

#[derive(Clone, gpu_timing::AxisValue)]
enum Seen {
    /// The kernel's own time.
    Device,
    /// From the launch until the host knows that it has finished.
    RoundTrip,
}

on_all_backends!("launch", launch(seen: Seen), tags = ["latency"], axes = (seen = [Seen::Device, Seen::RoundTrip]));

fn launch<G: Gpu>(bench: &mut Bench<G>, seen: Seen) -> Outcome {
    let gpu = bench.device();
    let kernel = gpu.kernel(SOURCE, "store", "")?;
    let (out, mut launches) = (gpu.zeroed(4)?, 0);
    match seen {
        Seen::Device => bench.headline("Smallest kernel", Figure::Time),
        Seen::RoundTrip => bench.headline("Launch and wait", Figure::Time).on(Host),
    };
    bench.run(|| {
        launches += 1;
        // SAFETY: the arguments are the kernel's.
        let mut queued = unsafe { gpu.launch(&kernel, 1, 1, &[&out], &[launches]) }?;
        if let Seen::RoundTrip = seen {
            gpu.submit(&mut queued);
            gpu.wait()?;
        }
        Ok(queued)
    })?;
    crate::check::same(&gpu.download(&out, 1)?, &[launches])
}
