//! How fast kernels launch kernels, over the sweep of AMD's OCLPerfDeviceEnqueue2.
//!
//! Each of `threads` items starts a chain of `level` children. A refused launch is quick, and the host
//! is not told of it, so the device counts, and only a state in which everything ran has a rate.

use gpu_timing::cudarc::driver::sys::CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT as PENDING_LAUNCHES;
use gpu_timing::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
use gpu_timing::{Backend, Bench, Cuda, OpenCl, Outcome};
use svm_tests::{DeviceQueue, buffer_of, compile, launch, read_buffer};

use crate::gpu::on_each_backend;

on_each_backend!(
    [on_cuda, on_opencl](level: u32, queue_kib: usize, threads: usize),
    name = "device_enqueue",
    axes = (
        level = [1, 2, 4, 8],
        queue_kib = [16, 32, 64, 128, 256, 512],
        threads = [64, 128, 256, 512, 1024, 2048, 4096],
    ),
    requires = [DeviceEnqueue],
    tags = ["enqueue"],
    on_request = true,
    no_batch = true,
    cache = Warm,
    parameters = (max_error = 2, max_time = 0.2),
);

/// These two are as in the kernels.
const GROUP: usize = 64;
const COUNTERS: usize = 3;
/// The room that AMD's tests allow for one entry of a queue. It turns a size into CUDA's limit.
const ENTRY_BYTES: usize = 128;

const MOST_THREADS: usize = 1 << 20;
const MOST_QUEUE_KIB: usize = 1 << 16;
const MOST_LEVELS: u32 = 64;

#[derive(Clone, Copy)]
struct Chains {
    threads: usize,
    level: u32,
}

/// What became of the dispatches of all launches.
#[derive(Debug, Default, PartialEq)]
struct Tally {
    expected: u64,
    ran: u64,
    refused: u64,
    /// Neither run, nor cut off by a refusal.
    missing: u64,
    surplus: u64,
}

impl Chains {
    fn new(threads: usize, queue_kib: usize, level: u32) -> Outcome<Self> {
        if !(GROUP..=MOST_THREADS).contains(&threads) || !threads.is_multiple_of(GROUP) {
            Err(format!("`threads` must be a multiple of {GROUP}, from {GROUP} to {MOST_THREADS}").into())
        } else if !(1..=MOST_QUEUE_KIB).contains(&queue_kib) {
            Err(format!("`queue_kib` must be from 1 to {MOST_QUEUE_KIB}").into())
        } else if !(1..=MOST_LEVELS).contains(&level) {
            Err(format!("`level` must be from 1 to {MOST_LEVELS}").into())
        } else {
            Ok(Self { threads, level })
        }
    }

    fn dispatches(self) -> usize {
        self.threads * self.level as usize
    }

    /// CUDA's pending-launch limit for a queue of this size, unless one launch has more dispatches than that.
    /// Past the limit a dispatch is usually refused, but on driver 580 the kernel sometimes never ends.
    fn safe_limit(self, queue_kib: usize) -> Option<usize> {
        Some((queue_kib << 10) / ENTRY_BYTES).filter(|&limit| self.dispatches() <= limit)
    }

    /// Chain by chain, so that one's surplus cannot make up for another's loss.
    fn tally(self, launches: u64, counts: &[u32]) -> Tally {
        let (each, mut tally) = (launches * u64::from(self.level), Tally::default());
        for chain in counts.as_chunks::<COUNTERS>().0 {
            let [ran, refused, forgone] = chain.map(u64::from);
            tally.expected += each;
            tally.ran += ran;
            tally.refused += refused;
            tally.missing += each.saturating_sub(ran + forgone);
            tally.surplus += (ran + forgone).saturating_sub(each);
        }
        tally
    }

    /// Shows the counts, and withdraws the measurement unless every dispatch ran once.
    fn judge<B: Backend>(self, bench: &mut Bench<B>, launches: u64, counts: &[u32]) -> Outcome {
        let tally = self.tally(launches, counts);
        bench.items(self.dispatches()).column("expected", tally.expected).column("ran", tally.ran);
        bench.column("refused", tally.refused).column("missing", tally.missing);
        tally.refusal()?.map_or(Ok(()), |reason| bench.skip(reason))
    }
}

impl Tally {
    /// A full queue may refuse, which is a reason to skip. To lose or repeat what it accepted is an error.
    fn refusal(&self) -> Outcome<Option<&'static str>> {
        match *self {
            Self { missing: 0, surplus: 0, refused, .. } => {
                Ok((refused > 0).then_some("the device refused some launches, so there is no rate: raise `queue_kib`"))
            }
            Self { expected, ran, refused, missing, surplus } => Err(format!(
                "of {expected} dispatches {ran} ran and {refused} were refused; {missing} are missing and {surplus} \
                 are surplus, so there is no rate"
            )
            .into()),
        }
    }
}

fn on_opencl(bench: &mut Bench<OpenCl>, level: u32, queue_kib: usize, threads: usize) -> Outcome {
    let (gpu, chains) = (bench.device(), Chains::new(threads, queue_kib, level)?);
    let largest = DeviceQueue::max_bytes(&gpu)?;
    if queue_kib << 10 > largest {
        return bench.skip(format!("the device's largest queue is {} KiB", largest >> 10));
    }
    let kernel = compile(&gpu, include_str!("kernels/device_enqueue.cl"), "parent")?;
    let (counts, mut launches) = (buffer_of(&gpu, &vec![0; threads * COUNTERS])?, 0);
    let _queue = DeviceQueue::new(&gpu, queue_kib << 10)?;
    bench.run(|| {
        launches += 1;
        // SAFETY: the arguments are the kernel's, and each chain has its counters.
        unsafe { launch(&gpu, &kernel, threads, &[&counts, &level]) }
    })?;
    chains.judge(bench, launches, &read_buffer(&gpu, &counts, threads * COUNTERS)?)
}

fn on_cuda(bench: &mut Bench<Cuda>, level: u32, queue_kib: usize, threads: usize) -> Outcome {
    let (gpu, chains) = (bench.device(), Chains::new(threads, queue_kib, level)?);
    let kernel = match gpu.compile_with(include_str!("kernels/device_enqueue.cu"), "-rdc=true") {
        Err(error) if error.kind() == gpu_timing::ErrorKind::MissingLibrary => {
            return bench.skip(error);
        }
        module => module?.load_function("parent")?,
    };
    let Some(limit) = chains.safe_limit(queue_kib) else {
        return bench.skip(
            "`threads` x `level` is above the pending-launch limit, where CUDA refuses launches or hangs: raise `queue_kib`",
        );
    };
    // The limit is the context's, which later benchmarks share.
    let (context, before) = (gpu.context(), gpu.context().get_limit(PENDING_LAUNCHES)?);
    context.set_limit(PENDING_LAUNCHES, limit)?;
    let measured = match context.get_limit(PENDING_LAUNCHES)? {
        given if given == limit => measure_on_cuda(bench, &kernel, chains),
        given => bench.skip(format!("the driver made a limit of {limit} pending launches into one of {given}")),
    };
    measured.and(context.set_limit(PENDING_LAUNCHES, before).map_err(Into::into))
}

fn measure_on_cuda(bench: &mut Bench<Cuda>, kernel: &CudaFunction, chains: Chains) -> Outcome {
    let gpu = bench.device();
    let (mut counts, mut launches) = (gpu.stream().alloc_zeros::<u32>(chains.threads * COUNTERS)?, 0);
    let blocks = (chains.threads / GROUP) as u32;
    let shape = LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (GROUP as u32, 1, 1), shared_mem_bytes: 0 };
    bench.run(|| {
        launches += 1;
        // SAFETY: the arguments are the kernel's, and each chain has its counters.
        Ok(unsafe { gpu.stream().launch_builder(kernel).arg(&mut counts).arg(&chains.level).launch(shape) }?)
    })?;
    chains.judge(bench, launches, &gpu.stream().clone_dtoh(&counts)?)
}

#[cfg(test)]
mod tests {
    use gpu_timing::gpu_test;

    use super::*;

    #[test]
    fn only_a_full_count_has_a_rate() {
        let judge = |counts: [u32; 6]| Chains { threads: 2, level: 4 }.tally(2, &counts).refusal();
        assert!(judge([8, 0, 0, 8, 0, 0]).unwrap().is_none());
        assert!(judge([8, 0, 0, 5, 1, 3]).unwrap().is_some());
        assert!(judge([8, 0, 0, 4, 1, 3]).unwrap_err().to_string().contains("1 are missing"));
        assert!(judge([9, 0, 0, 7, 0, 0]).unwrap_err().to_string().contains("1 are missing and 1 are surplus"));
    }

    #[test]
    fn sizes_that_the_kernels_cannot_take_are_refused() {
        for (threads, queue_kib, level) in [(0, 16, 1), (100, 16, 1), (64, 0, 1), (64, 16, 0), (64, 16, 65)] {
            assert!(Chains::new(threads, queue_kib, level).is_err());
        }
    }

    #[test]
    fn cuda_gets_no_limit_that_a_launch_would_pass() {
        let limit = |threads, level| Chains { threads, level }.safe_limit(16);
        assert_eq!([limit(64, 1), limit(64, 2), limit(128, 1)], [Some(128); 3]);
        assert_eq!([limit(64, 3), limit(192, 1)], [None; 2]);
    }

    #[gpu_test(requires = [DeviceEnqueue])]
    fn the_device_counts_refused_and_dropped_children(gpu: &OpenCl) -> Outcome {
        let tally = |source: &str| -> Outcome<Tally> {
            let (kernel, counts) = (compile(gpu, source, "parent")?, buffer_of(gpu, &[0; GROUP * COUNTERS])?);
            // SAFETY: the arguments are the kernel's, and each chain has its counters.
            unsafe { launch(gpu, &kernel, GROUP, &[&counts, &4u32]) }?;
            Ok(Chains { threads: GROUP, level: 4 }.tally(1, &read_buffer(gpu, &counts, GROUP * COUNTERS)?))
        };
        let source = include_str!("kernels/device_enqueue.cl");
        assert_eq!(tally(source)?, Tally { expected: 256, refused: 64, ..Tally::default() });
        let _queue = DeviceQueue::new(gpu, 16 << 10)?;
        let dropped = tally(&source.replace("left > 1", "left > 2"))?;
        assert_eq!(dropped, Tally { expected: 256, ran: 192, missing: 64, ..Tally::default() });
        Ok(())
    }
}
