//! Queues one round of samples and waits for it.

use std::time::Duration;

use super::work::{self, Work};
use crate::device::abilities::Launches;
use crate::device::sampler::{Cache, Direction, Round, Sampler};
use crate::error::{Outcome, Result, error};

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
    /// Whether the work returns commands that carry their own timestamps.
    pub has_commands: bool,
    /// Until it is known, the work is sampled as a kernel.
    pub route: Option<Route>,
}

/// How work gets onto the device.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Route {
    Kernel,
    /// A kernel with large arguments, or many kernels. Their commands take longer to read, and few fit in the device.
    Bulky,
    /// It is too small to need a kernel's launch, as a small memset is.
    NoLaunch,
    /// It starts and ends on a copy engine. A little copy before each sample takes the start event there too.
    Copy(Direction),
    /// It ends on a copy engine, and is not known to start on one. It is sampled as a kernel.
    Handover,
}

/// What each sample of a round runs.
pub(super) enum Subject<'a> {
    Work(&'a mut dyn Work),
    EmptyKernel,
    /// The work comes just before the sample, and is not timed.
    EmptyKernelAfter(&'a mut dyn Work),
    /// This many calls of the work are queued behind the sample, and are not timed.
    EmptyKernelBefore(&'a mut dyn Work, usize),
}

pub(super) enum Attempt {
    Taken(Taken),
    /// The gate let go while this many samples had been queued behind it.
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

/// Runs `round`, which begins and ends one, and counts it.
pub(super) fn guarded<T>(sampler: &mut dyn Sampler, round: impl FnOnce(&mut dyn Sampler) -> Outcome<T>) -> Outcome<T> {
    let mut guard = Unfinished(sampler, true);
    let outcome = round(guard.0)?;
    guard.1 = false;
    crate::device::process::count_round();
    Ok(outcome)
}

pub(super) fn ungated(sampler: &mut dyn Sampler, subject: &mut Subject, shape: Shape) -> Outcome<Taken> {
    match guarded(sampler, |sampler| queue(sampler, subject, Shape { gated: false, ..shape }, Duration::ZERO))? {
        Attempt::Taken(taken) => Ok(taken),
        Attempt::Lapsed { .. } => unreachable!("only a gate can lapse"),
    }
}

/// A backend whose clock is events must have this.
pub(super) fn launches(sampler: &mut dyn Sampler) -> Result<&mut dyn Launches> {
    sampler.launches().ok_or_else(|| error!("this backend has no known work to measure its events' overhead by"))
}

fn queue(sampler: &mut dyn Sampler, subject: &mut Subject, shape: Shape, deadline: Duration) -> Outcome<Attempt> {
    if let Subject::Work(work) | Subject::EmptyKernelAfter(work) = subject
        && work.has_reset()
    {
        work.reset()?;
        sampler.finish()?;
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
        sampler.start(shape.has_commands)?;
        match subject {
            Subject::Work(work) => work.sample(shape.calls, &mut |returned| {
                commands = returned.len();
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

/// How long the gate waits for a round. It scales from the warm-up, so that slow host code is not
/// taken for blocking, and stretches after a lapse, in case the thread was only descheduled.
#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    queuing_a_call: Duration,
    slack: Duration,
    stretches: u32,
}

impl Patience {
    const STRETCH: u32 = 4;
    const MAX_STRETCHES: u32 = 3;
    /// The most that is waited beyond the expected time.
    const LONGEST: Duration = Duration::from_millis(250);

    pub fn new(queuing_a_call: Duration, slack: Duration) -> Self {
        Self { queuing_a_call, slack, stretches: 0 }
    }

    pub fn deadline(&self, calls: usize) -> Duration {
        let expected = self.queuing_a_call * calls as u32;
        (expected + expected.min(Self::LONGEST) + self.slack) * Self::STRETCH.pow(self.stretches)
    }

    /// After a lapse: whether the same round deserves another try. If not, the stretching is undone.
    pub fn stretch(&mut self, calls: usize) -> bool {
        let again = self.stretches < Self::MAX_STRETCHES && self.deadline(calls) * Self::STRETCH <= Self::LONGEST;
        self.stretches = if again { self.stretches + 1 } else { 0 };
        again
    }

    pub fn relax(&mut self) {
        self.stretches = self.stretches.saturating_sub(1);
    }
}

/// Takes a round, trying again with more patience. A lapse that it returns is a lasting one.
/// `discarded` counts the passing ones.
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
