//! Runs known commands on a private queue, to find the unit of a device's timestamps and whether marks bracket work.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use base::{Result, error, lock};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::Device;
use opencl3::event::Event;
use opencl3::memory::Buffer;

use super::calls::{buffer, build, failed, profiling_queue};
use super::delay::{self, Delay};
use super::event::{is_finished, raw_end, raw_span, wait};
use super::marks::{Kind, fill, marker};
use super::scale::{self, Finding, Reading, Scale};
use super::verdict::{Bracketing, Verdict};

/// Either of these takes any device longer than `SLACK_NS`.
const WORK_BYTES: usize = 4 << 20;
const WORK_STEPS: u64 = 50_000;
/// Two engines of a GPU may stamp one moment a tick or two apart.
const SLACK_NS: u64 = 2_000;

/// `unstuck` is held while a program is built, and then set to that moment.
pub(super) fn examine(context: &Context, unstuck: &Mutex<Instant>) -> Verdict {
    let by_fills = || Probe::new(context, Work::Fill(buffer(context, WORK_BYTES)?))?.verdict();
    // Kernels are the fallback. They have to be compiled, but every driver with profiling can time them.
    let by_kernels = || {
        let mut building = lock(unstuck);
        let program = build(context, Device::new(context.default_device()), delay::SOURCE, "");
        *building = Instant::now();
        drop(building);
        Probe::new(context, Work::Kernel(Delay::new(context, &program?)?))?.verdict()
    };
    match by_fills() {
        // A fast device ends each fill before a slow host has queued the next. A kernel lasts longer.
        Ok(verdict) if verdict.is_unproven() => {
            by_kernels().ok().filter(|closer| closer.markers == Bracketing::Fails).unwrap_or(verdict)
        }
        found => found.or_else(|_| by_kernels()).unwrap_or_else(|cause| Verdict::unchecked(&cause)),
    }
}

fn caution(scale: Scale) -> Option<String> {
    let Scale::Counts { ns_each, .. } = scale else { return None };
    let decimals = (3.0 - ns_each.log10().floor()).max(0.0) as usize;
    Some(format!(
        "the driver's timestamps are not nanoseconds, so times are multiplied by {ns_each:.decimals$} to match the \
         host's clock"
    ))
}

struct Probe {
    queue: CommandQueue,
    word: Buffer<u32>,
    work: Work,
}

enum Work {
    Fill(Buffer<u32>),
    Kernel(Delay),
}

impl Drop for Probe {
    fn drop(&mut self) {
        // After an error, commands may still be queued.
        let _ = self.queue.finish();
    }
}

impl Probe {
    fn new(context: &Context, work: Work) -> Result<Self> {
        Ok(Self { queue: profiling_queue(context)?, word: buffer(context, 4)?, work })
    }

    fn verdict(&self) -> Result<Verdict> {
        let Some(scale) = self.scale()? else {
            let scale = Err(error!(
                "this OpenCL driver's timestamps keep no steady rate against the host's clock: update the driver, or time \
                 the work on `Host` with a `finish` in it"
            ));
            return Ok(Verdict { scale, markers: Bracketing::Unproven, fills: Bracketing::Unproven, caution: None });
        };
        let (markers, fills) = (self.bracketing(Kind::Marker, scale)?, self.bracketing(Kind::Fill, scale)?);
        Ok(Verdict { scale: Ok(scale), markers, fills, caution: caution(scale) })
    }

    /// `None` if the clock has no steady rate.
    fn scale(&self) -> Result<Option<Scale>> {
        // A clock can be stepped, or the machine suspended, in the middle of one attempt.
        for least_pause_ms in [1, 10, 100] {
            match self.watch_clock(Duration::from_millis(least_pause_ms))? {
                Finding::Steady(scale) => return Ok(Some(scale)),
                Finding::Unsteady => {}
                Finding::Unsure => break,
            }
        }
        Ok(None)
    }

    fn watch_clock(&self, least_pause: Duration) -> Result<Finding> {
        const LONGEST_PAUSE: Duration = Duration::from_millis(250);
        const READINGS_A_BURST: usize = 4;
        // The limit is a count and not a time, so that a device does not fail just because its work delays every
        // reading.
        const MOST_BURSTS: usize = 24;
        // The first command pays for the driver's lazy set-up.
        self.read(Instant::now())?;
        let (began, mut bursts) = (Instant::now(), Vec::new());
        loop {
            bursts.push((0..READINGS_A_BURST).map(|_| self.read(began)).collect::<Result<_>>()?);
            match scale::judge(&bursts) {
                Finding::Unsure if bursts.len() < MOST_BURSTS => {}
                finding => return Ok(finding),
            }
            std::thread::sleep((began.elapsed() / 2).clamp(least_pause, LONGEST_PAUSE));
        }
    }

    fn read(&self, began: Instant) -> Result<Reading> {
        let before_ns = began.elapsed().as_nanos() as u64;
        let event = match &self.work {
            Work::Fill(_) => self.mark(Kind::Fill),
            Work::Kernel(delay) => delay.launch(&self.queue, 0, None),
        }?;
        wait(&event)?;
        let after_ns = began.elapsed().as_nanos() as u64;
        Ok(Reading { before_ns, start: raw_span(&event)?.0, end: raw_end(&event)?, after_ns })
    }

    fn mark(&self, kind: Kind) -> Result<Event> {
        match kind {
            Kind::Marker => marker(&self.queue),
            Kind::Fill => fill(&self.queue, &self.word, 4, None),
        }
    }

    fn work(&self) -> Result<Event> {
        match &self.work {
            Work::Fill(buffer) => fill(&self.queue, buffer, WORK_BYTES, None),
            Work::Kernel(delay) => delay.launch(&self.queue, WORK_STEPS, None),
        }
    }

    fn bracketing(&self, kind: Kind, scale: Scale) -> Result<Bracketing> {
        const TRIALS: usize = 6;
        const PROOFS: usize = 2;
        let (mut proofs, mut lead) = (0, 1);
        for _ in 0..TRIALS {
            let before = self.mark(kind)?;
            let work = (0..=lead).map(|_| self.work()).collect::<Result<Vec<_>>>()?;
            let after = self.mark(kind)?;
            // If so, a whole command had yet to run when the second mark was queued.
            let host_was_ahead = !is_finished(&work[lead - 1])?;
            self.queue.finish().map_err(failed("clFinish"))?;
            let (start, end) = (scale.ns(raw_span(&work[0])?.0), scale.ns(raw_end(&work[lead])?));
            match [before, after].map(|mark| raw_end(&mark).map(|timestamp| scale.ns(timestamp))) {
                [Ok(before), Ok(after)] if before.saturating_sub(start).max(end.saturating_sub(after)) <= SLACK_NS => {}
                _ => return Ok(Bracketing::Fails),
            }
            if host_was_ahead {
                proofs += 1
            } else {
                lead *= 2
            }
            if proofs == PROOFS {
                return Ok(Bracketing::Holds);
            }
        }
        Ok(Bracketing::Unproven)
    }
}
