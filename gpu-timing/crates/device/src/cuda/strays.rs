//! Finds work that goes to streams other than the timed one.
//!
//! The driver cannot list a context's streams, but since CUDA 12.5 it can hold them all and wait
//! for them all. That allows two experiments, each run with the work and, as a control, without it.

use std::time::Duration;

use base::{Outcome, Result};

use super::stream::{Event, Stream};
use super::tools::Tools;
use crate::api::{Mark, Probe, Strays};

const TRIALS: usize = 3;
const BATCHES: usize = 4;
const KERNELS_A_BATCH: usize = 4;

#[derive(Clone, Copy)]
enum Experiment {
    /// All streams start together. How long after the timed one does the last of them end?
    Tail,
    /// The timed stream stays held while the others go. How much longer does a first batch of
    /// kernels that need the whole GPU take than a later one? Streams that are merely waiting for
    /// the timed one slow every batch alike.
    Company,
}

pub(super) fn find(
    tools: &mut Tools,
    stream: &Stream,
    work: &mut dyn Probe,
    gate: Option<Duration>,
) -> Outcome<Strays> {
    // The margins are twice what work on one stream has shown on an H100 and an H200.
    let experiments: &[_] = match gate {
        Some(_) => &[(Experiment::Tail, 6e-6), (Experiment::Company, 6e-6)],
        None => &[(Experiment::Tail, 25e-6)],
    };
    let events = (0..=BATCHES).map(|_| Event::new(&stream.context)).collect::<Result<_>>()?;
    let mut lab = Lab { tools, stream, gate, events };
    'experiments: for &(experiment, margin_s) in experiments {
        // This loads what the experiment needs with no gate shut, and fails on a driver that lacks it. The second
        // experiment needs all that the first does.
        if lab.observe(experiment).and_then(|()| lab.read(experiment)).is_err() {
            break;
        }
        // Another process can delay any one trial, so every trial must beat every control.
        let (mut longest_control, mut shortest, mut blocked) = (0.0, f64::INFINITY, 0);
        for _ in 0..TRIALS {
            let Trial::Saw(control) = lab.trial(experiment, &mut || Ok(()))? else { continue 'experiments };
            longest_control = f64::max(longest_control, control);
            work.prepare()?;
            let mut trial = lab.trial(experiment, &mut || work.call())?;
            // A thread that was descheduled spoils a trial too, and seldom twice.
            if let Trial::Spoilt = trial {
                work.prepare()?;
                trial = lab.trial(experiment, &mut || work.call())?;
            }
            match trial {
                Trial::Saw(time) => shortest = shortest.min(time),
                Trial::Blocked => blocked += 1,
                Trial::Spoilt => continue 'experiments,
            }
            if shortest < longest_control + margin_s {
                continue 'experiments;
            }
        }
        match blocked {
            0 => return Ok(Strays::Running),
            TRIALS => return Ok(Strays::Awaited),
            _ => {}
        }
    }
    Ok(Strays::None)
}

enum Trial {
    Saw(f64),
    /// The host blocked while the streams were held.
    Blocked,
    /// The observing stream was held up until the watchdog fired. That happens when it shares a
    /// hardware queue with a stream that waits for the timed one.
    Spoilt,
}

struct Lab<'a> {
    tools: &'a mut Tools,
    stream: &'a Stream,
    gate: Option<Duration>,
    events: Vec<Event>,
}

impl Lab<'_> {
    fn observe(&self, experiment: Experiment) -> Result<()> {
        let (context, side) = (&self.stream.context, &self.tools.side);
        match experiment {
            Experiment::Tail => {
                self.events[0].record(self.stream)?;
                // SAFETY: the context and the event are valid.
                context.with(|driver| unsafe { driver.cuCtxRecordEvent(context.raw, self.events[BATCHES].0.raw) })
            }
            Experiment::Company => {
                self.events[0].record(side)?;
                self.events[1..].iter().try_for_each(|event| {
                    (0..KERNELS_A_BATCH).try_for_each(|_| self.tools.launch_exclusive(side))?;
                    event.record(side)
                })
            }
        }
    }

    fn read(&self, experiment: Experiment) -> Result<f64> {
        self.events[BATCHES].wait()?;
        match experiment {
            Experiment::Tail => self.events[BATCHES].seconds_since(&self.events[0]),
            Experiment::Company => {
                let batch = |index: usize| self.events[index + 1].seconds_since(&self.events[index]);
                Ok(batch(0)? - batch(BATCHES - 1)?)
            }
        }
    }

    fn trial(&mut self, experiment: Experiment, work: &mut dyn FnMut() -> Outcome) -> Outcome<Trial> {
        let context = &self.stream.context;
        // SAFETY: it takes no arguments.
        let settle = || context.with(|driver| unsafe { driver.cuCtxSynchronize() });
        settle()?;
        let mut ticket = None;
        if let Some(deadline) = self.gate {
            ticket = Some(self.tools.gate.hold(&self.tools.side, deadline)?);
            let released = Event::new(context)?;
            released.record(&self.tools.side)?;
            // SAFETY: the context and the event are valid.
            context.with(|driver| unsafe { driver.cuCtxWaitEvent(context.raw, released.0.raw) })?;
            if let Experiment::Company = experiment {
                self.tools.gate.hold(self.stream, deadline)?;
            }
        }
        work()?;
        self.observe(experiment)?;
        let blocked = ticket.is_some() && self.tools.gate.lapsed();
        if let Some(ticket) = ticket {
            self.tools.gate.admit(ticket);
        }
        let seen = self.read(experiment)?;
        self.tools.gate.open();
        settle()?;
        Ok(match experiment {
            _ if blocked => Trial::Blocked,
            Experiment::Company if self.tools.gate.lapsed() => Trial::Spoilt,
            _ => Trial::Saw(seen),
        })
    }
}
