//! Times the regions inside a state's work, in a pass of their own, so that their marks are not in the state's time.

use std::time::Duration;

use base::record::Breakdown;
use base::{Outcome, make};
use device::api::sampler::Sampler;
use regions::guard::Site;
use regions::live::{Method, Recording};

use crate::round::{self, Attempt, Patience, Shape, Subject};
use crate::work::{Stop, Work};

const ENOUGH_CALLS: u64 = 64;
const ENOUGH_TIME: Duration = Duration::from_millis(20);
/// Regions add marks to the work, and all of a round must fit behind the gate.
const MAX_DEPTH: usize = 4;

/// `shape` is that of the cold samples. `None` if the work enters no region, or a profile keeps its regions.
pub(super) fn take(
    sampler: &mut dyn Sampler,
    work: &mut dyn Work,
    shape: Shape,
    mut patience: Patience,
    of_all_threads: bool,
    is_traced: bool,
) -> Outcome<Option<Breakdown>> {
    if inventory::iter::<Site>().next().is_none() {
        return Ok(None);
    }
    // The flushes and resets are in no region, and the state's own table has the rest of the work.
    let method =
        Method { budget: None, tracer: is_traced.then(device::backends::tracer).transpose()?, keeps_outside: false };
    let recording = match of_all_threads {
        true if Recording::is_running() => None,
        true => Some(Recording::start(method, None)?),
        false => Recording::start_on_this_thread(method)?,
    };
    let Some(recording) = recording else { return Ok(None) };
    let mut shape = Shape { depth: shape.depth.min(MAX_DEPTH), calls: 1, ..shape };
    let work = &mut Recorded { work, recording: &recording };
    // The first call makes the rows and the marks, which is slow.
    round::ungated(sampler, &mut Subject::Work(work), Shape { depth: 1, ..shape })?;
    if recording.snapshot().regions.is_empty() {
        return Ok(None);
    }
    recording.reset();

    let (began, mut calls, mut notes) = (sampler.now(), 0, Vec::new());
    loop {
        let mut discarded = 0;
        let attempt = round::take(sampler, &mut Subject::Work(work), shape, &mut patience, &mut discarded)?;
        match attempt {
            Attempt::Taken(_) if discarded == 0 => calls += shape.depth as u64,
            // Regions in a round that got ahead of the host include the host's time.
            lapsed => {
                recording.reset();
                calls = 0;
                if matches!(lapsed, Attempt::Lapsed { .. }) || sampler.now() - began > 10 * ENOUGH_TIME {
                    shape.gated = false;
                    notes.push(
                        "Regions include the host's time: their pass could not be queued ahead of the device.".into(),
                    );
                }
            }
        }
        if calls >= ENOUGH_CALLS || (calls > 0 && sampler.now() - began >= ENOUGH_TIME) {
            break;
        }
    }
    let (report, _) = recording.finish();
    notes.extend(report.notes);
    Ok(Some(make!(Breakdown { calls, regions: report.regions, notes })))
}

/// Work whose reset is left out of the regions, as it is out of the state's time.
struct Recorded<'a> {
    work: &'a mut dyn Work,
    recording: &'a Recording,
}

impl Work for Recorded<'_> {
    fn sample(&mut self, calls: usize, stop: Stop) -> Outcome {
        self.work.sample(calls, stop)
    }

    fn reset(&mut self) -> Outcome {
        self.recording.paused(|| self.work.reset())
    }

    fn has_reset(&self) -> bool {
        self.work.has_reset()
    }

    fn between_rounds(&mut self) -> Outcome {
        self.work.between_rounds()
    }

    fn before_sample(&mut self) {
        self.work.before_sample();
    }
}
