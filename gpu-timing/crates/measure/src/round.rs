//! Queues one round of samples and waits for it.

use std::time::Duration;

use base::{Cache, Outcome, Result, error};
use device::api::abilities::{Direction, Launches};
use device::api::sampler::{Round, Sampler};

use crate::work::{self, Work};

/// How a round's samples are queued. The timer's overhead depends on all of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Shape {
    /// Samples a round.
    pub depth: usize,
    /// Calls a sample.
    pub calls: usize,
    pub cache: Cache,
    /// Whether the flush finishes before the round begins, as nvbench's does.
    pub flush_apart: bool,
    pub gated: bool,
    /// Whether the work returns commands, which carry their own timestamps or are for us to submit.
    pub has_commands: bool,
    /// How the work reaches the device. While this is `None`, the work is sampled as a kernel.
    pub route: Option<Route>,
}

/// How work reaches the device, which decides the overhead in its events' readings.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    Kernel,
    /// A kernel with large arguments, or many kernels. The device takes longer to fetch their commands, and can hold
    /// only a few at once.
    Bulky,
    /// The work launches no kernel. A small memset is an example.
    NoLaunch,
    /// The work starts and ends on a copy engine. A small copy before each sample moves the stream to that engine
    /// first, so that the handover is not timed.
    Copy(Direction),
    /// The work ends on a copy engine, and is not known to start on one. It is sampled as a kernel.
    Handover,
}

/// What each sample of a round runs.
pub(super) enum Subject<'a> {
    Work(&'a mut dyn Work),
    EmptyKernel,
    /// Times an empty kernel that is queued just after the work. The work is not timed.
    EmptyKernelAfter(&'a mut dyn Work),
    /// Times an empty kernel that has this many calls of the work queued after it. The work is not timed.
    EmptyKernelBefore(&'a mut dyn Work, usize),
}

pub(super) enum Attempt {
    Taken(Taken),
    /// The gate timed out and opened early, when `queued` samples had been queued behind it.
    Lapsed {
        queued: usize,
    },
}

pub(super) struct Taken {
    pub round: Round,
    /// How long the host took to queue the round.
    pub queuing: Duration,
    /// How many commands the last sample returned.
    pub commands: usize,
}

/// Opens the gate if the round is left by an error or a panic.
struct Unfinished<'a>(&'a mut dyn Sampler, bool);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if self.1 {
            self.0.abandon();
        }
    }
}

/// Runs `round`, a closure that begins and ends one round, and counts it. If the closure fails, the gate is opened.
pub(super) fn guarded<T>(sampler: &mut dyn Sampler, round: impl FnOnce(&mut dyn Sampler) -> Outcome<T>) -> Outcome<T> {
    let mut guard = Unfinished(sampler, true);
    let outcome = round(guard.0)?;
    guard.1 = false;
    device::api::process::count_round();
    Ok(outcome)
}

pub(super) fn ungated(sampler: &mut dyn Sampler, subject: &mut Subject, shape: Shape) -> Outcome<Taken> {
    match guarded(sampler, |sampler| queue(sampler, subject, Shape { gated: false, ..shape }, Duration::ZERO))? {
        Attempt::Taken(taken) => Ok(taken),
        Attempt::Lapsed { .. } => unreachable!("only a gate can lapse"),
    }
}

/// The sampler's calibration launches. Every backend that times by events must provide them.
pub(super) fn launches(sampler: &mut dyn Sampler) -> Result<&mut dyn Launches> {
    sampler.launches().ok_or_else(|| error!("this backend has no known work to measure its events' overhead by"))
}

fn queue(sampler: &mut dyn Sampler, subject: &mut Subject, shape: Shape, deadline: Duration) -> Outcome<Attempt> {
    if let Subject::Work(work) | Subject::EmptyKernelAfter(work) = subject {
        work.between_rounds()?;
        if work.has_reset() {
            work::reset_on(sampler, *work)?;
        }
    }
    if shape.flush_apart {
        sampler.flush(shape.cache)?;
        sampler.finish()?;
    }
    let began = sampler.now();
    sampler.begin(shape.gated.then_some(deadline))?;
    let mut commands = 0;
    for queued in 0..shape.depth {
        if !shape.flush_apart {
            sampler.flush(shape.cache)?;
        }
        if let Subject::EmptyKernelAfter(work) = subject {
            work::call(*work, shape.calls)?;
        }
        if let Some(Route::Copy(direction)) = shape.route {
            launches(sampler)?.copy_a_little(direction)?;
        }
        if let Subject::Work(work) = subject {
            work.before_sample();
        }
        sampler.start(shape.has_commands)?;
        match subject {
            Subject::Work(work) => work.sample(shape.calls, &mut |returned| {
                commands = returned.len();
                work::check_returned(sampler, &returned)?;
                sampler.stop(returned)
            })?,
            _ => {
                if shape.route == Some(Route::Bulky) {
                    launches(sampler)?.launch_bulky()
                } else {
                    sampler.launch_empty()
                }?;
                sampler.stop(Vec::new())?;
            }
        }
        if let Subject::EmptyKernelBefore(work, calls) = subject {
            work::call(*work, *calls)?;
        }
        if shape.gated && sampler.gate_lapsed() {
            sampler.end()?;
            return Ok(Attempt::Lapsed { queued });
        }
    }
    let queuing = sampler.now() - began;
    Ok(Attempt::Taken(Taken { round: sampler.end()?, queuing, commands }))
}

/// The gate's timeout: how long the host may take to queue a round. It scales with the warm-up's queuing time, so that
/// slow host code is not mistaken for blocking. It grows after a timeout, in case the thread was only descheduled.
#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    queuing_a_call: Duration,
    slack: Duration,
    stretches: u32,
}

impl Patience {
    const STRETCH: u32 = 4;
    const MAX_STRETCHES: u32 = 3;
    /// Caps the margin that is added to the expected queuing time, and the deadline of a retry.
    const LONGEST: Duration = Duration::from_millis(250);

    pub fn new(queuing_a_call: Duration, slack: Duration) -> Self {
        Self { queuing_a_call, slack, stretches: 0 }
    }

    pub fn deadline(&self, calls: usize) -> Duration {
        let expected = self.queuing_a_call * calls as u32;
        (expected + expected.min(Self::LONGEST) + self.slack) * Self::STRETCH.pow(self.stretches)
    }

    /// Called when the gate has timed out. Lengthens the deadline and returns true if the round should be retried.
    /// Otherwise it resets the deadline.
    pub fn stretch(&mut self, calls: usize) -> bool {
        let again = self.stretches < Self::MAX_STRETCHES && self.deadline(calls) * Self::STRETCH <= Self::LONGEST;
        self.stretches = if again { self.stretches + 1 } else { 0 };
        again
    }

    pub fn relax(&mut self) {
        self.stretches = self.stretches.saturating_sub(1);
    }
}

/// Takes a round, and retries with a longer deadline if the gate times out. `discarded` counts the retries.
/// `Attempt::Lapsed` means that the last try timed out too, so the work really blocks.
pub(super) fn take(
    sampler: &mut dyn Sampler,
    subject: &mut Subject,
    shape: Shape,
    patience: &mut Patience,
    discarded: &mut usize,
) -> Outcome<Attempt> {
    let calls = shape.depth * if let Subject::EmptyKernelBefore(_, calls) = subject { *calls } else { shape.calls };
    loop {
        match guarded(sampler, |sampler| queue(sampler, subject, shape, patience.deadline(calls)))? {
            Attempt::Lapsed { .. } if patience.stretch(calls) => *discarded += 1,
            attempt => {
                patience.relax();
                return Ok(attempt);
            }
        }
    }
}
