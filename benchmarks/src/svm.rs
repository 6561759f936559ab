//! What OpenCL's shared virtual memory costs to allocate, map, copy, fill and read.

use gpu_timing::opencl3::types::CL_NON_BLOCKING;
use gpu_timing::{AxisValue, Bench, Host, OpenCl, Outcome, gpu_benchmark};
use svm_tests::{Argument, Grain, Svm, buffer_of, compile, launch, read_buffer};

use crate::check;

const EXPONENTS: [u32; 3] = [18, 22, 26];
/// One work-group of the reading kernel, and a multiple of every pattern's size.
const UNIT_BYTES: usize = 4096;
/// What one item of that kernel reads.
const ITEM_VECTORS: usize = 4;
const VECTOR_WORDS: usize = 4;

/// Why the state cannot run, if it cannot.
fn obstacle(gpu: &OpenCl, grain: Option<Grain>, bytes: usize) -> Outcome<Option<String>> {
    if bytes == 0 || !bytes.is_multiple_of(UNIT_BYTES) {
        return Err(format!("`bytes` must be a multiple of {UNIT_BYTES}, and above zero").into());
    }
    let lacking = grain.and_then(|grain| grain.lacking(gpu)).map(|capability| format!("the device lacks {capability}"));
    let is_too_large = gpu.info().max_allocation_bytes.is_some_and(|largest| bytes as u64 > largest);
    Ok(lacking.or(is_too_large.then(|| "the device has no buffer this large".into())))
}

fn words(bytes: usize) -> Vec<u32> {
    check::pattern(bytes / size_of::<u32>())
}

/// `clSVMAlloc` and `clSVMFree`, on the host's clock. No page is touched.
#[gpu_benchmark(
    axes = (bytes = pow2(EXPONENTS), grain = [Grain::Coarse, Grain::Fine, Grain::Atomic]),
    requires = [SvmCoarseGrainBuffer], tags = ["svm"], on_request = true,
)]
fn svm_allocate(bench: &mut Bench<OpenCl>, bytes: usize, grain: Grain) -> Outcome {
    let gpu = bench.device();
    if let Some(reason) = obstacle(&gpu, Some(grain), bytes)? {
        return bench.skip(reason);
    }
    bench.on(Host).items(1).run(|| {
        // SAFETY: no command uses it.
        unsafe { Svm::<u8>::new(&gpu, grain, bytes)?.free_at_once() };
        Ok(())
    })
}

/// A map for reading and writing and its unmap, on the host's clock, of memory that the device wrote last.
#[gpu_benchmark(axes = (bytes = pow2(EXPONENTS)), requires = [SvmCoarseGrainBuffer], tags = ["svm"], on_request = true)]
fn svm_map(bench: &mut Bench<OpenCl>, bytes: usize) -> Outcome {
    let gpu = bench.device();
    if let Some(reason) = obstacle(&gpu, Some(Grain::Coarse), bytes)? {
        return bench.skip(reason);
    }
    // With the value that the device last filled it with, and the one that the host last saw.
    let mut state = (Svm::<u32>::new(&gpu, Grain::Coarse, bytes / size_of::<u32>())?, 0u32, 0);
    // No bandwidth, since a device that shares the host's memory moves nothing.
    bench.on(Host).items(1).run_with_reset(
        &mut state,
        |(memory, filled, _)| {
            *filled += 1;
            // SAFETY: the range is the allocation, and the host waits.
            Ok(unsafe { gpu.queue().enqueue_svm_mem_fill(memory.at(0).cast(), &[*filled], bytes, &[]) }?.wait()?)
        },
        |(memory, _, seen)| memory.update(|values| *seen = values[values.len() - 1]),
    )?;
    check::same(&[state.2], &[state.1])
}

/// `clEnqueueSVMMemcpy` between two allocations of one grain.
#[gpu_benchmark(
    axes = (bytes = pow2(EXPONENTS), grain = [Grain::Coarse, Grain::Fine, Grain::System]),
    requires = [SvmCoarseGrainBuffer], tags = ["svm"], on_request = true,
)]
fn svm_copy(bench: &mut Bench<OpenCl>, bytes: usize, grain: Grain) -> Outcome {
    let gpu = bench.device();
    if let Some(reason) = obstacle(&gpu, Some(grain), bytes)? {
        return bench.skip(reason);
    }
    let words = words(bytes);
    let (source, target) = (Svm::of(&gpu, grain, &words)?, Svm::of(&gpu, grain, &vec![0u32; words.len()])?);
    bench.reads::<u8>(bytes).writes::<u8>(bytes).run(|| {
        let (to, from) = (target.at(0).cast(), source.at(0).cast());
        // SAFETY: both hold `bytes`, and `run` waits before it returns.
        Ok(unsafe { gpu.queue().enqueue_svm_mem_cpy(CL_NON_BLOCKING, to, from, bytes, &[]) }?)
    })?;
    check::same(&target.read()?, &words)
}

/// `clEnqueueSVMMemFill` of coarse-grained memory.
#[gpu_benchmark(
    axes = (bytes = pow2(EXPONENTS), pattern_bytes = [1, 4, 16, 128]),
    requires = [SvmCoarseGrainBuffer], tags = ["svm"], on_request = true,
)]
fn svm_fill(bench: &mut Bench<OpenCl>, bytes: usize, pattern_bytes: u8) -> Outcome {
    let gpu = bench.device();
    if !pattern_bytes.is_power_of_two() {
        return Err("`pattern_bytes` must be a power of two, up to 128".into());
    }
    if let Some(reason) = obstacle(&gpu, Some(Grain::Coarse), bytes)? {
        return bench.skip(reason);
    }
    let (pattern, memory): (Vec<_>, _) =
        ((1..=pattern_bytes).collect(), Svm::of(&gpu, Grain::Coarse, &vec![0u8; bytes])?);
    // SAFETY: the range is the allocation, and `run` waits before it returns.
    let fill = || Ok(unsafe { gpu.queue().enqueue_svm_mem_fill(memory.at(0).cast(), &pattern, bytes, &[]) }?);
    bench.writes::<u8>(bytes).run(fill)?;
    check::same(&memory.read()?, &pattern.repeat(bytes / pattern.len()))
}

#[derive(Clone, Copy, AxisValue)]
enum Memory {
    Buffer,
    Coarse,
    Fine,
    Atomic,
    System,
}

/// One kernel reads a plain buffer, and each kind of SVM.
#[gpu_benchmark(
    axes = (
        memory = [Memory::Buffer, Memory::Coarse, Memory::Fine, Memory::Atomic, Memory::System],
        bytes = pow2(EXPONENTS),
    ),
    requires = [SvmCoarseGrainBuffer], tags = ["svm"], on_request = true,
)]
fn svm_read(bench: &mut Bench<OpenCl>, memory: Memory, bytes: usize) -> Outcome {
    let gpu = bench.device();
    let grain = match memory {
        Memory::Buffer => None,
        Memory::Coarse => Some(Grain::Coarse),
        Memory::Fine => Some(Grain::Fine),
        Memory::Atomic => Some(Grain::Atomic),
        Memory::System => Some(Grain::System),
    };
    if let Some(reason) = obstacle(&gpu, grain, bytes)? {
        return bench.skip(reason);
    }
    let (kernel, words) = (compile(&gpu, include_str!("kernels/svm.cl"), "read_all")?, words(bytes));
    let items = words.len() / (ITEM_VECTORS * VECTOR_WORDS);
    let input: Box<dyn Argument> = match grain {
        Some(grain) => Box::new(Svm::of(&gpu, grain, &words)?),
        None => Box::new(buffer_of(&gpu, &words)?),
    };
    let mut expected = vec![0; items];
    let sums = buffer_of(&gpu, &expected)?;
    // SAFETY: the input has four vectors for each item, and the output a word.
    let read = || unsafe { launch(&gpu, &kernel, items, &[&*input, &sums]) };
    bench.reads::<u8>(bytes).writes::<u32>(items).run(read)?;
    for (index, word) in words.into_iter().enumerate() {
        let sum = &mut expected[index / VECTOR_WORDS % items];
        *sum = sum.wrapping_add(word);
    }
    check::same(&read_buffer(&gpu, &sums, items)?, &expected)
}
