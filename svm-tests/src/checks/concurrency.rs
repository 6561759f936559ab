//! Host and device work on one allocation at the same time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::time::{Duration, Instant};

use gpu_timing::Outcome;
use gpu_timing::opencl3::event::{CL_COMPLETE, Event};

use super::{KERNELS, POISON, ensure, pattern, same};
use crate::{Grain, Rig, Svm, launch};

/// How often each side must find that the other has added since its own last add.
const FEWEST_INTERLEAVINGS: u32 = 100;
/// The host stops at this many. Where the two share a core it settles for fewer after a while.
const AMPLE_INTERLEAVINGS: u32 = 20_000;
const SETTLE_AFTER: Duration = Duration::from_secs(2);
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);

fn has_ended(command: &Event) -> Outcome<bool> {
    Ok(command.command_execution_status()?.0 <= CL_COMPLETE)
}

/// Host and device add to one counter until each has often seen the other do so, and no add is lost.
pub fn atomics(rig: &Rig) -> Outcome {
    let kernel = rig.kernel(KERNELS, "contend")?;
    let (shared, report) = (Svm::of(rig, Grain::Atomic, &[0u32; 2])?, Svm::of(rig, Grain::Fine, &[POISON; 2])?);
    let most = rig.pick("overlap", u32::MAX, 1000);
    // SAFETY: the host touches the two words only by atomics, and reads the report after the kernel.
    let (counter, stop, running) = unsafe {
        let running = launch(rig, &kernel, 1, &[&shared.at(0), &shared.at(1), &most, &report])?;
        (AtomicU32::from_ptr(shared.at(0)), AtomicU32::from_ptr(shared.at(1)), running)
    };
    let contended = contend(rig, counter, &running);
    stop.store(1, SeqCst);
    running.wait()?;

    let ((host_adds, host_saw), report) = (contended?, report.read()?);
    let (device_adds, device_saw) = (report[0], report[1]);
    let total = counter.load(SeqCst);
    ensure!(
        total == host_adds.wrapping_add(device_adds),
        "adds were lost: the host made {host_adds} and the device {device_adds}, but the counter is {total}"
    );
    ensure!(
        host_saw.min(device_saw) >= FEWEST_INTERLEAVINGS,
        "host and device did not overlap: the host saw the device's adds between its own {host_saw} times, and the \
         device the host's {device_saw} times, of the {FEWEST_INTERLEAVINGS} needed"
    );
    Ok(())
}

/// Returns the host's adds, and how often the device's came between two of them.
fn contend(rig: &Rig, counter: &AtomicU32, running: &Event) -> Outcome<(u32, u32)> {
    rig.queue().flush()?;
    if rig.breaks("overlap") {
        running.wait()?;
    }
    let (began, mut adds, mut interleavings, mut next) = (Instant::now(), 0u32, 0, 0);
    loop {
        for _ in 0..4096 {
            let seen = counter.fetch_add(1, Relaxed);
            interleavings += u32::from(seen != next);
            (next, adds) = (seen.wrapping_add(1), adds.wrapping_add(1));
        }
        let enough = if began.elapsed() < SETTLE_AFTER { AMPLE_INTERLEAVINGS } else { 2 * FEWEST_INTERLEAVINGS };
        if interleavings >= enough || began.elapsed() > GIVE_UP_AFTER || has_ended(running)? {
            return Ok((adds, interleavings));
        }
    }
}

/// The device counts in the even bytes while the host counts in the odd ones.
pub fn neighbouring_bytes(rig: &Rig) -> Outcome {
    const PAIRS: usize = 256;
    const DEVICE_ROUNDS: u32 = 20_001;
    let kernel = rig.kernel(KERNELS, "count_even_bytes")?;
    let before: Vec<_> = pattern(0, 2 * PAIRS).into_iter().map(|word| word.to_be_bytes()[0]).collect();
    let bytes = Svm::of(rig, Grain::Atomic, &before)?;
    // SAFETY: each item has a pair, and the host keeps to the byte that is not the device's.
    let running = unsafe { launch(rig, &kernel, PAIRS, &[&bytes, &DEVICE_ROUNDS]) }?;
    rig.queue().flush()?;
    let mut host_rounds = 0u8;
    // From the launch to the kernel's end, and never a multiple of 256, which would look like no count.
    while host_rounds == 0 || !has_ended(&running)? {
        for pair in 0..PAIRS {
            // SAFETY: the byte is in the allocation, and is the host's.
            let byte = unsafe { AtomicU8::from_ptr(bytes.at(2 * pair + 1)) };
            byte.store(byte.load(Relaxed).wrapping_add(1), Relaxed);
        }
        host_rounds = host_rounds.wrapping_add(1);
    }
    running.wait()?;
    let after = bytes.read()?;
    for (side, first, rounds) in [("the device's bytes", 0, DEVICE_ROUNDS as u8), ("the host's bytes", 1, host_rounds)]
    {
        let own =
            |all: &[u8], add| all[first..].iter().step_by(2).map(|byte| byte.wrapping_add(add)).collect::<Vec<_>>();
        same(side, &own(&after, 0), &own(&before, rounds))?;
    }
    Ok(())
}
