//! Finds work that goes to streams other than the timed one.
//!
//! The driver cannot list a context's streams, but since CUDA 12.5 it can hold them all and wait
//! for them all. That allows two experiments, each run with the work and, as a control, without it.

use std::time::Duration;

use super::stream::{Event, Stream};
use super::tools::Tools;
use crate::device::Mark;
use crate::device::sampler::{Probe, Strays};
use crate::error::{Outcome, Result};

const TRIALS: usize = 3;
const EXCLUSIVE_KERNELS: usize = 8;

#[derive(Clone, Copy)]
enum Experiment {
    /// All streams start together. How long after the timed one does the last of them end?
    Tail,
    /// The timed stream stays held while the others go. Do kernels that need the whole GPU wait?
    Company,
}

pub(super) fn find(
    tools: &mut Tools,
    stream: &Stream,
    work: &mut dyn Probe,
    gate: Option<Duration>,
) -> Outcome<Strays> {
    // The margins are well above what work on one stream showed on an H100: 3 µs and 1 µs.
    let experiments: &[_] = match gate {
        Some(_) => &[(Experiment::Tail, 6e-6), (Experiment::Company, 3e-6)],
        None => &[(Experiment::Tail, 25e-6)],
    };
    let mut lab = Lab { first: Event::new(&stream.context)?, last: Event::new(&stream.context)?, tools, stream, gate };
    'experiments: for &(experiment, margin_s) in experiments {
        // This loads what the experiment needs with no gate shut, and fails on a driver that lacks it.
        if lab.rehearse(experiment).is_err() {
            continue;
        }
        // Another process can delay any one trial, so every trial must beat every control.
        let (mut longest_control, mut shortest, mut blocked) = (0.0, f64::INFINITY, 0);
        for _ in 0..TRIALS {
            let Some(control) = lab.trial(experiment, &mut || Ok(()))? else { continue 'experiments };
            longest_control = f64::max(longest_control, control);
            work.prepare()?;
            match lab.trial(experiment, &mut || work.call())? {
                Some(time) => shortest = shortest.min(time),
                None => blocked += 1,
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

struct Lab<'a> {
    tools: &'a mut Tools,
    stream: &'a Stream,
    gate: Option<Duration>,
    first: Event,
    last: Event,
}

impl Lab<'_> {
    fn rehearse(&mut self, experiment: Experiment) -> Result<()> {
        self.observe(experiment)?;
        self.last.wait()
    }

    fn observe(&mut self, experiment: Experiment) -> Result<()> {
        let (context, side) = (&self.stream.context, &self.tools.side);
        match experiment {
            Experiment::Tail => {
                self.first.record(self.stream)?;
                // SAFETY: the context and the event are valid.
                context.with(|driver| unsafe { driver.cuCtxRecordEvent(context.raw, self.last.raw) })
            }
            Experiment::Company => {
                self.first.record(side)?;
                (0..EXCLUSIVE_KERNELS).try_for_each(|_| self.tools.launch_exclusive(side))?;
                self.last.record(side)
            }
        }
    }

    /// The time that the experiment saw, or `None` if the host blocked while the streams were held.
    fn trial(&mut self, experiment: Experiment, work: &mut dyn FnMut() -> Outcome) -> Outcome<Option<f64>> {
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
            context.with(|driver| unsafe { driver.cuCtxWaitEvent(context.raw, released.raw) })?;
            if let Experiment::Company = experiment {
                self.tools.gate.hold(self.stream, deadline)?;
            }
        }
        work()?;
        self.observe(experiment)?;
        let blocked = ticket.is_some() && self.tools.gate.lapsed();
        ticket.inspect(|&ticket| self.tools.gate.admit(ticket));
        self.last.wait()?;
        self.tools.gate.open();
        settle()?;
        Ok(if blocked { None } else { Some(self.last.seconds_since(&self.first)?) })
    }
}
