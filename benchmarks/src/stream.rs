//! STREAM's four kernels, on arrays too large for the cache, and the driver's own copy beside them.

use gpu_timing::{Backend, Bench, Figure, Host, Outcome, gpu_benchmark};

use crate::check;
use crate::gpu::{GROUP, Gpu, Source, beyond_cache_bytes, on_all_backends};
use crate::real::{Real, Reals};

const SOURCE: Source = Source { c: include_str!("kernels/stream.c"), wgsl: include_str!("kernels/stream.wgsl") };

#[derive(Clone, Copy, Debug, gpu_timing::AxisValue)]
enum Kernel {
    Copy,
    Scale,
    Add,
    Triad,
}

const KERNELS: [Kernel; 4] = [Kernel::Copy, Kernel::Scale, Kernel::Add, Kernel::Triad];

impl Kernel {
    /// How many arrays it reads, and its result as a kernel writes it.
    fn definition(self) -> (usize, &'static str) {
        match self {
            Self::Copy => (1, "x"),
            Self::Scale => (1, "3*x"),
            Self::Add => (2, "x+y"),
            Self::Triad => (2, "x+3*y"),
        }
    }

    #[inline(always)]
    fn apply<T: Real>(self, x: T, y: T) -> T {
        match self {
            Self::Copy => x,
            Self::Scale => T::from(3) * x,
            Self::Add => x + y,
            Self::Triad => x + T::from(3) * y,
        }
    }

    fn expected<T: Real>(self, index: usize) -> T {
        let (x, y) = inputs(index);
        self.apply(x, y)
    }

    fn declare<T, B: Backend>(self, bench: &mut Bench<B>, count: usize) {
        bench
            .reads::<T>(self.definition().0 * count)
            .writes::<T>(count)
            .column("MiB an array", (count * size_of::<T>()) >> 20);
        bench.headline(format!("STREAM {self:?}"), Figure::BytesPerSecond);
    }
}

/// The inputs at `index`, as the `fill` kernel makes them.
fn inputs<T: Real>(index: usize) -> (T, T) {
    (T::from((index % 1021 + 1) as u16), T::from((index % 509 + 1) as u16))
}

/// The two inputs and a blank output, with the kernel.
fn prepare<G: Gpu, T: Real>(gpu: &G, kernel: Kernel, bytes: usize) -> Outcome<([G::Buffer; 3], G::Kernel)> {
    let (arrays, result) = kernel.definition();
    let options = format!("-DREAL={} -DARRAYS_READ={arrays} -DRESULT={result} -DPACK=vec{}", T::C, 16 / size_of::<T>());
    let [a, b, out] = [gpu.zeroed(bytes)?, gpu.zeroed(bytes)?, gpu.zeroed(bytes)?];
    // SAFETY: there is an item for each element.
    gpu.submit(&mut unsafe {
        gpu.launch(&gpu.kernel(SOURCE, "fill", &options)?, bytes / size_of::<T>() / GROUP, GROUP, &[&a, &b], &[])
    }?);
    Ok(([a, b, out], gpu.kernel(SOURCE, "stream", &options)?))
}

on_all_backends!("stream", stream<T>(kernel: Kernel), tags = ["bandwidth"], no_batch = true, axes = (T = Reals, kernel = KERNELS));

fn stream<G: Gpu, T: Real>(bench: &mut Bench<G>, kernel: Kernel) -> Outcome {
    let gpu = bench.device();
    if !T::is_supported(gpu.info()) {
        return bench.skip("the device has no double precision");
    }
    let bytes = beyond_cache_bytes(gpu.info());
    let ([a, b, out], compiled) = prepare::<G, T>(&gpu, kernel, bytes)?;
    kernel.declare::<T, G>(bench, bytes / size_of::<T>());
    // SAFETY: there is an item for each 16 bytes.
    bench.run(|| unsafe { gpu.launch(&compiled, bytes / 16 / GROUP, GROUP, &[&a, &b, &out], &[]) })?;
    check::on_device(&gpu, &out, bytes / size_of::<T>(), |index| kernel.expected::<T>(index))
}

#[gpu_benchmark(name = "stream", tags = ["bandwidth"], parameters = (max_time = 0.3), axes = (T = Reals, kernel = KERNELS))]
fn on_host<T: Real>(bench: &mut Bench<Host>, kernel: Kernel) -> Outcome {
    let count = beyond_cache_bytes(Host.info()).min(256 << 20) / size_of::<T>();
    let ([mut a, mut b, mut out], share) = ([count; 3].map(bytemuck::zeroed_vec::<T>), check::threads_share(count)?);
    // On all threads, because touching the pages for the first time takes longer than measuring does.
    std::thread::scope(|scope| {
        for ((a, b), start) in a.chunks_mut(share).zip(b.chunks_mut(share)).zip((0..).step_by(share)) {
            scope.spawn(move || a.iter_mut().zip(b).zip(start..).for_each(|((x, y), index)| (*x, *y) = inputs(index)));
        }
    });
    kernel.declare::<T, Host>(bench, count);
    bench.run(|| {
        std::thread::scope(|scope| {
            for ((a, b), out) in a.chunks(share).zip(b.chunks(share)).zip(out.chunks_mut(share)) {
                scope.spawn(move || match kernel {
                    Kernel::Copy => sweep(a, b, out, |x, y| Kernel::Copy.apply(x, y)),
                    Kernel::Scale => sweep(a, b, out, |x, y| Kernel::Scale.apply(x, y)),
                    Kernel::Add => sweep(a, b, out, |x, y| Kernel::Add.apply(x, y)),
                    Kernel::Triad => sweep(a, b, out, |x, y| Kernel::Triad.apply(x, y)),
                });
            }
        });
        Ok(())
    })?;
    check::each(&out, |index| kernel.expected(index))
}

/// Each closure gets a loop of its own, which the compiler can vectorise.
fn sweep<T: Real>(a: &[T], b: &[T], out: &mut [T], apply: impl Fn(T, T) -> T) {
    for ((&x, &y), out) in a.iter().zip(b).zip(out) {
        *out = apply(x, y);
    }
}

on_all_backends!("driver_copy", driver_copy(), tags = ["bandwidth"], no_batch = true);

fn driver_copy<G: Gpu>(bench: &mut Bench<G>) -> Outcome {
    let gpu = bench.device();
    let bytes = beyond_cache_bytes(gpu.info());
    let ([from, _, mut to], _) = prepare::<G, f32>(&gpu, Kernel::Copy, bytes)?;
    Kernel::Copy.declare::<u8, G>(bench, bytes);
    bench.headline("The driver's own copy", Figure::BytesPerSecond).run(|| gpu.copy(&from, &mut to, bytes))?;
    check::on_device(&gpu, &to, bytes / 4, |index| Kernel::Copy.expected::<f32>(index))
}
