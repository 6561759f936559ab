//! Kernels that enqueue kernels.

use gpu_timing::{AxisValue, Outcome};

use super::{POISON, ensure, pattern, same};
use crate::{DeviceQueue, Rig, buffer_of, launch, read_buffer};

const KERNELS: &str = include_str!("../kernels/enqueue.cl");
const PARENTS: usize = 128;
/// As in the kernels.
const CHILD_ITEMS: usize = 4;

/// Returns how often each item of each child ran, and how many enqueues were refused.
fn run_chains(rig: &Rig, depth: usize) -> Outcome<(Vec<u32>, u32)> {
    let (kernel, slots) = (rig.kernel(KERNELS, "chains")?, PARENTS * depth * CHILD_ITEMS);
    let (runs, refused) = (buffer_of(rig, &vec![0; slots])?, buffer_of(rig, &[0])?);
    // SAFETY: there is a counter for every item of every child.
    unsafe { launch(rig, &kernel, PARENTS, &[&runs, &refused, &(depth as u32)]) }?;
    Ok((read_buffer(rig, &runs, slots)?, read_buffer(rig, &refused, 1)?[0]))
}

/// Every item of every child runs once, in chains of this depth.
pub fn children(rig: &Rig, depth: usize) -> Outcome {
    let _queue = (!rig.breaks("device queue")).then(|| DeviceQueue::ample(rig)).transpose()?;
    let (runs, refused) = run_chains(rig, depth)?;
    ensure!(refused == 0, "{refused} enqueues were refused");
    same("the runs of the children's items", &runs, &vec![1; runs.len()])
}

/// With no queue on the device, each enqueue tells its kernel so, and no child runs.
pub fn refusal(rig: &Rig) -> Outcome {
    let _queue = rig.breaks("missing queue").then(|| DeviceQueue::ample(rig)).transpose()?;
    let (runs, refused) = run_chains(rig, 1)?;
    same("the runs of children that had no queue", &runs, &vec![0; runs.len()])?;
    ensure!(refused as usize == PARENTS, "the kernel saw {refused} of its {PARENTS} enqueues refused");
    Ok(())
}

/// What a child waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, AxisValue)]
pub enum Wait {
    /// `CLK_ENQUEUE_FLAGS_WAIT_KERNEL`.
    Kernel,
    /// `CLK_ENQUEUE_FLAGS_WAIT_WORK_GROUP`.
    WorkGroup,
}

/// A child sees what the items that it waits for wrote long after it was enqueued.
pub fn wait_flag(rig: &Rig, wait: Wait) -> Outcome {
    const ITEMS: usize = 512;
    let (kernel, _queue, expected) = (rig.kernel(KERNELS, "write_late")?, DeviceQueue::ample(rig)?, pattern(0, ITEMS));
    let (values, scratch) = (buffer_of(rig, &expected)?, buffer_of(rig, &[0])?);
    let (written, seen) = (buffer_of(rig, &[POISON; ITEMS])?, buffer_of(rig, &[!POISON; ITEMS])?);
    // SAFETY: the three arrays have a word for every item.
    unsafe { launch(rig, &kernel, ITEMS, &[&values, &written, &seen, &scratch, &u32::from(wait == Wait::Kernel)]) }?;
    same("what the children saw of their parent's writes", &read_buffer(rig, &seen, ITEMS)?, &expected)
}

/// A user event, a child's event and a marker put three children in another order than they were enqueued in.
pub fn events(rig: &Rig) -> Outcome {
    const ITEMS: usize = 16;
    let (kernel, _queue) = (rig.kernel(KERNELS, "follow_events")?, DeviceQueue::ample(rig)?);
    let seeds: Vec<_> = (1..=ITEMS as u32).collect();
    let (numbers, scratch) = (buffer_of(rig, &seeds)?, buffer_of(rig, &[0])?);
    // SAFETY: there is a number for every item.
    unsafe { launch(rig, &kernel, ITEMS, &[&numbers, &scratch]) }?;
    let expected: Vec<_> = seeds.iter().map(|seed| (seed << 12) + 0x123).collect();
    same("the order of the steps", &read_buffer(rig, &numbers, ITEMS)?, &expected)
}

/// A child that starts after its parent has ended lies wholly between the parent's END and its COMPLETE.
pub fn complete_and_end(rig: &Rig) -> Outcome {
    const ROUNDS: u32 = 2_000_000;
    let (kernel, _queue) = (rig.kernel(KERNELS, "slow_child")?, DeviceQueue::ample(rig)?);
    // The device captures two 64-bit times.
    let (count, captured) = (buffer_of(rig, &[0])?, buffer_of(rig, &[0; 4])?);
    // SAFETY: the arguments are the kernel's.
    let parent = unsafe { launch(rig, &kernel, 1, &[&count, &captured, &ROUNDS]) }?;
    parent.wait()?;
    let (end, complete) = (parent.profiling_command_end()?, parent.profiling_command_complete()?);
    let (end, complete) = (rig.pick("END", end, complete), rig.pick("COMPLETE", complete, end));

    let done = read_buffer(rig, &count, 1)?[0];
    ensure!(done == ROUNDS, "when its parent was complete, the child had done {done} of {ROUNDS} rounds");
    let words = read_buffer(rig, &captured, 2)?;
    let child_ns = u64::from(words[0]) | u64::from(words[1]) << 32;
    ensure!(child_ns > 0, "the device captured no time for the child");
    let after_ns = i128::from(complete) - i128::from(end);
    ensure!(after_ns >= child_ns.into(), "COMPLETE is {after_ns} ns after END, but the child alone took {child_ns} ns");
    Ok(())
}
