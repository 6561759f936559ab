//! The commands that act on SVM, and their order.

use std::ptr::null_mut;
use std::sync::mpsc;
use std::time::Duration;

use gpu_timing::Outcome;
use gpu_timing::opencl3::command_queue::CommandQueue;
use gpu_timing::opencl3::error_codes::{CL_MEM_COPY_OVERLAP, ClError};
use gpu_timing::opencl3::event::Event;
use gpu_timing::opencl3::memory::{CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, CL_MIGRATE_MEM_OBJECT_HOST};
use gpu_timing::opencl3::types::{CL_NON_BLOCKING, cl_event};

use super::{KERNELS, POISON, ensure, mix, pattern, same};
use crate::gate::{Gate, HOLD};
use crate::{Grain, Rig, Svm, launch};

const WORDS: usize = 1024;

/// Queues a copy.
///
/// # Safety
/// Both ranges must be valid, and be left alone until it ends.
unsafe fn copy(rig: &Rig, to: *mut u32, from: *const u32, words: usize, after: &[cl_event]) -> Result<Event, ClError> {
    // SAFETY: the caller promises the ranges.
    unsafe { rig.queue().enqueue_svm_mem_cpy(CL_NON_BLOCKING, to.cast(), from.cast(), words * size_of::<u32>(), after) }
}

/// What the kernel `churn` does.
fn churn(values: &mut [u32], key: u32) {
    for (index, value) in (0..).zip(values) {
        *value = (0..64).fold(*value, |value, _| mix(value, key) ^ index);
    }
}

fn second_queue(rig: &Rig) -> Outcome<CommandQueue> {
    Ok(CommandQueue::create_default_with_properties(rig.context(), 0, 0)?)
}

/// Map, unmap, a gated copy, a fill, copies from and to the host, a kernel and a free each do their part.
pub fn operations(rig: &Rig) -> Outcome {
    let kernel = rig.kernel(KERNELS, "churn")?;
    let (values, from_host, mut to_host) = (pattern(1, WORDS), pattern(2, 100), vec![POISON; WORDS]);
    let mut expected = vec![POISON; WORDS];
    let (source, target) = (Svm::of(rig, Grain::Coarse, &values)?, Svm::of(rig, Grain::Coarse, &expected)?);
    let gate = Gate::new(rig)?;
    // SAFETY: every range is inside its allocation, the vectors outlive the allocations, whose drop waits
    // for the queue, and the host waits before each look.
    unsafe {
        let copied = copy(rig, target.at(7), source.at(3), rig.pick("copy", 500, 499), &gate.wait_list())?;
        ensure!(gate.holds(rig, &copied)?, "the copy did not wait for its event");
        gate.open();
        expected[7..507].copy_from_slice(&values[3..503]);
        same("after a copy within SVM", &target.read()?, &expected)?;

        rig.queue().enqueue_svm_mem_fill(target.at(600).cast(), &[0x0102_0304u32], rig.pick("fill", 400, 404), &[])?;
        expected[600..700].fill(0x0102_0304);
        same("after a fill", &target.read()?, &expected)?;

        copy(rig, target.at(rig.pick("upload", 801, 800)), from_host.as_ptr(), from_host.len(), &[])?;
        expected[801..901].copy_from_slice(&from_host);
        same("after a copy from the host", &target.read()?, &expected)?;

        launch(rig, &kernel, WORDS, &[&target, &5u32])?;
        churn(&mut expected, 5);
        copy(rig, to_host.as_mut_ptr(), rig.pick("download", &target, &source).at(0), WORDS, &[])?.wait()?;
        same("after a kernel and a copy to the host", &to_host, &expected)?;
    }
    drop(gate);

    let (pointers, gate) = ([source.into_raw(), target.into_raw()], Gate::new(rig)?);
    // SAFETY: nothing else owns the allocations, and neither is mapped.
    let free = unsafe { rig.queue().enqueue_svm_free(&pointers, None, null_mut(), &gate.wait_list()) }?;
    if rig.breaks("free") {
        gate.open();
        free.wait()?;
    }
    ensure!(gate.holds(rig, &free)?, "the free did not wait for its event");
    gate.open();
    Ok(free.wait()?)
}

/// A map that is queued while a fill, two kernels and a copy are all still waiting sees all of them, in order.
pub fn order(rig: &Rig) -> Outcome {
    const LEN: usize = 100_032;
    const FILL: u32 = 0x0bad_cafe;
    let kernel = rig.kernel(KERNELS, "churn")?;
    let mut expected = vec![POISON; LEN];
    let (first, second) = (Svm::of(rig, Grain::Coarse, &expected)?, Svm::of(rig, Grain::Coarse, &expected)?);
    let (other_queue, gate) = (second_queue(rig)?, Gate::new(rig)?);
    let keys: [u32; 2] = rig.pick("kernels' order", [1, 2], [2, 1]);
    // SAFETY: both allocations have a word for every item, and the map waits.
    unsafe {
        rig.queue().enqueue_svm_mem_fill(first.at(0).cast(), &[FILL], LEN * size_of::<u32>(), &gate.wait_list())?;
        launch(rig, &kernel, LEN, &[&first, &keys[0]])?;
        copy(rig, second.at(0), first.at(0), LEN, &[])?;
        launch(rig, &kernel, LEN, &[&second, &keys[1]])?;
    }
    let (queue, hold) = rig.pick("map's order", (rig.queue(), HOLD), (&other_queue, Duration::from_secs(5)));
    let found = std::thread::scope(|scope| {
        let (_mapped, is_mapped) = mpsc::channel::<()>();
        scope.spawn(move || {
            let _ = is_mapped.recv_timeout(hold);
            drop(gate);
        });
        second.read_through(queue)
    })?;
    expected.fill(FILL);
    [1, 2].into_iter().for_each(|key| churn(&mut expected, key));
    same("what the map saw", &found, &expected)
}

/// A fill repeats a pattern of this size over its range, and touches nothing else.
pub fn fill(rig: &Rig, pattern_bytes: usize) -> Outcome {
    const REPEATS: usize = 37;
    let mut unit: Vec<_> = (1..=pattern_bytes).map(|byte| byte as u8).collect();
    let poison = vec![0xee; pattern_bytes];
    let expected = [&poison[..], &unit.repeat(REPEATS), &poison].concat();
    let memory = Svm::of(rig, Grain::Coarse, &poison.repeat(REPEATS + 2))?;
    let (gate, bytes) = (Gate::new(rig)?, pattern_bytes * rig.pick("fill", REPEATS, REPEATS + 1));
    let given = rig.pick("pattern", &unit[..], &unit[..pattern_bytes.div_ceil(2)]);
    // SAFETY: the range is inside the allocation, and the map waits.
    let filled =
        unsafe { rig.queue().enqueue_svm_mem_fill(memory.at(pattern_bytes).cast(), given, bytes, &gate.wait_list()) }?;
    // The runtime must have taken a copy.
    unit.fill(0);
    ensure!(gate.holds(rig, &filled)?, "the fill did not wait for its event");
    gate.open();
    same("the filled bytes and their neighbours", &memory.read()?, &expected)
}

/// Values survive moves to the device and to the host, whole and in part, on either of two queues.
pub fn migration(rig: &Rig) -> Outcome {
    let (kernel, other_queue) = (rig.kernel(KERNELS, "churn")?, second_queue(rig)?);
    let mut expected = [pattern(1, WORDS), pattern(2, WORDS)];
    let mut memory = [Svm::of(rig, Grain::Coarse, &expected[0])?, Svm::of(rig, Grain::Coarse, &expected[1])?];
    // A size of zero is the whole allocation.
    let (whole, part) = ((0, 0), (100, 300 * size_of::<u32>()));
    let moves = [
        // First, since the host must then write the values again, which would hide an earlier loss.
        (rig.queue(), CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, whole),
        (rig.queue(), 0, whole),
        (&other_queue, CL_MIGRATE_MEM_OBJECT_HOST, whole),
        (&other_queue, 0, part),
        (rig.queue(), CL_MIGRATE_MEM_OBJECT_HOST, part),
    ];
    for (key, (queue, flags, (start, bytes))) in (0u32..).zip(moves) {
        let pointers = memory.each_ref().map(|svm| svm.at(start).cast_const().cast());
        // SAFETY: there is a size for each pointer, and both ranges are inside their allocations.
        unsafe { queue.enqueue_svm_migrate_mem(&pointers, [bytes; 2].as_ptr(), flags, &[]) }
            .and_then(|moved| moved.wait())
            .map_err(|error| format!("move {key}, with flags {flags}, failed with {error}"))?;
        for (svm, expected) in memory.iter_mut().zip(&mut expected) {
            if flags == CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED {
                svm.write(expected)?;
            } else if rig.breaks("migration") && bytes > 0 {
                svm.update(|values| values[start] = POISON)?;
            }
            // SAFETY: there is a word for every item, and the host waits.
            unsafe { launch(rig, &kernel, WORDS, &[&*svm, &key]) }?.wait()?;
            churn(expected, key);
        }
    }
    // Only now, since a map would move the memory too.
    memory.iter().zip(&expected).try_for_each(|(svm, expected)| same("after the moves", &svm.read()?, expected))
}

/// A copy between ranges that share even one word is refused and changes nothing. Adjacent ranges are copied.
pub fn overlapping_copy(rig: &Rig) -> Outcome {
    const LEN: usize = 100;
    let mut expected = pattern(0, WORDS);
    let mut memory = Svm::of(rig, Grain::Coarse, &expected)?;
    for to in [LEN, 1, 2 * LEN - 1] {
        // SAFETY: both ranges are inside the allocation, and the map waits.
        let status = unsafe { copy(rig, memory.at(rig.pick("overlap test", to, 3 * LEN)), memory.at(LEN), LEN, &[]) };
        let status = status.map_or_else(|error| error.0, |_| 0);
        ensure!(
            status == CL_MEM_COPY_OVERLAP,
            "a copy of {LEN} words from word {LEN} to word {to} gave {}, not CL_MEM_COPY_OVERLAP",
            ClError(status)
        );
    }
    if rig.breaks("refusal") {
        memory.update(|values| values.copy_within(LEN..2 * LEN, 1))?;
    }
    same("after the refused copies", &memory.read()?, &expected)?;
    for to in [0, 2 * LEN] {
        // SAFETY: as above.
        unsafe { copy(rig, memory.at(to), memory.at(LEN), rig.pick("copy", LEN, LEN - 1), &[]) }?;
        expected.copy_within(LEN..2 * LEN, to);
    }
    same("after the adjacent copies", &memory.read()?, &expected)
}
