//! Measures the timer's overhead, by sampling an empty kernel, or no work at all, just as the real work is sampled.

use std::cell::Cell;
use std::time::Duration;

use base::{Outcome, make};
use device::api::QueueId;
use device::api::sampler::{Clock, Sampler};
use results::statistics::{MIN_ROUNDS, Samples, quantile, sorted};
use results::{Interval, Times};

use crate::round::{self, Attempt, Patience, Route, Shape, Subject};
use crate::work::Plain;

const ENOUGH_SAMPLES: usize = 256;
const ENOUGH_TIME: Duration = Duration::from_millis(20);
/// The overhead is precise enough once its error is this share of the work's time, well below the stopping rule's
/// limit.
const NEGLIGIBLE: f64 = 0.002;
/// Rounds between checks of the precision. Several are needed because the overhead differs from one launch to the next.
const ROUNDS_A_LOOK: usize = 8;
/// The fewest samples from which an overhead is taken.
const FEWEST_SAMPLES: usize = 32;

/// The median reading of known work.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Reading {
    pub median_s: f64,
    /// Half the width of the median's interval, beyond the timer's tick.
    pub error_s: f64,
    /// The range of the readings, without the slowest 5 %.
    pub range_s: f64,
}

impl Reading {
    fn of(samples: &Samples) -> Self {
        let ((median_s, interval), sorted) = (samples.median(0.0), sorted(samples.values()));
        let error_s = interval.map_or(0.0, |interval| (interval.high_s - interval.low_s) / 2.0);
        Self { median_s, error_s, range_s: quantile(&sorted, 0.95) - sorted[0] }
    }

    /// Completes `times`, from whose samples of `calls` calls this overhead was taken. Its error widens their intervals.
    pub fn describe(&self, times: Times, calls: usize) -> Times {
        let error_s = self.error_s / calls as f64;
        let widen = |time_s: f64, interval: Interval| {
            make!(Interval {
                low_s: (time_s - (time_s - interval.low_s).hypot(error_s)).max(0.0),
                high_s: time_s + (interval.high_s - time_s).hypot(error_s),
            })
        };
        make!(Times {
            interval: times.interval.map(|interval| widen(times.median_s, interval)),
            mean_interval: times.mean_interval.map(|interval| widen(times.mean_s, interval)),
            calls_per_sample: calls,
            overhead_s: self.median_s,
            ..times
        })
    }
}

/// Takes at least `fewest` samples, and more until the error is within `tolerance_s`. It gives `None` if even this work
/// cannot be queued behind a gate, as under a debugger or a profiler.
pub(super) fn read(
    sampler: &mut dyn Sampler,
    mut subject: Subject,
    shape: Shape,
    mut patience: Patience,
    (tolerance_s, fewest): (f64, usize),
) -> Outcome<Option<Reading>> {
    let shape = Shape { calls: 1, ..for_known_work(sampler, shape) };
    let (began, timer) = (sampler.now(), sampler.traits().timer);
    let mut samples = Samples::blurred(timer.blur_s);
    loop {
        for _ in 0..ROUNDS_A_LOOK {
            match round::take(sampler, &mut subject, shape, &mut patience, &mut 0)? {
                Attempt::Taken(taken) => samples.push_round(taken.round.times_s),
                Attempt::Lapsed { .. } => return Ok(None),
            }
        }
        let reading = Reading::of(&samples);
        if (reading.error_s <= timer.grain_s().max(tolerance_s) && samples.values().len() >= fewest)
            || samples.values().len() >= ENOUGH_SAMPLES
            || sampler.now() - began >= ENOUGH_TIME
        {
            return Ok(Some(reading));
        }
    }
}

/// Known work returns no command. Where we submit the work's commands, it must still be submitted in the same way.
fn for_known_work(sampler: &mut dyn Sampler, shape: Shape) -> Shape {
    Shape { has_commands: shape.has_commands && sampler.submission().is_some(), ..shape }
}

fn read_nothing(
    sampler: &mut dyn Sampler,
    shape: Shape,
    patience: Patience,
    tolerance_s: f64,
) -> Outcome<Option<Reading>> {
    read(sampler, Subject::Work(&mut Plain(|| Ok(()))), shape, patience, (tolerance_s, FEWEST_SAMPLES))
}

/// The timer's overhead in a sample of this shape. `work_s`, the work's rough time, sets the precision needed.
///
/// On CUDA it is the time that events report for an empty kernel, minus that kernel's real time. The gap between two
/// events with nothing between them is the overhead only for work that launches no kernel.
pub(super) fn overhead(
    sampler: &mut dyn Sampler,
    shape: Shape,
    patience: Patience,
    work_s: f64,
) -> Outcome<Option<Reading>> {
    let tolerance_s = NEGLIGIBLE * work_s;
    match sampler.traits().clock {
        Clock::Commands | Clock::Traced => Ok(Some(Reading::default())),
        Clock::Host => read_nothing(sampler, shape, patience, tolerance_s),
        Clock::Events if matches!(shape.route, Some(Route::NoLaunch | Route::Copy(_))) => {
            read_nothing(sampler, shape, patience, tolerance_s)
        }
        Clock::Events => {
            let less_the_kernel = less_the_kernel(sampler)?;
            let reading = read(sampler, Subject::EmptyKernel, shape, patience, (tolerance_s, FEWEST_SAMPLES))?;
            Ok(reading.map(less_the_kernel))
        }
    }
}

/// Gives the overhead in a reading of an empty kernel.
fn less_the_kernel(sampler: &mut dyn Sampler) -> Outcome<impl Fn(Reading) -> Reading + use<>> {
    let launches = round::launches(sampler)?;
    let (kernel_s, most_s) = (launches.empty_kernel_s()?, launches.most_overhead_s().unwrap_or(f64::INFINITY));
    Ok(move |reading: Reading| Reading { median_s: (reading.median_s - kernel_s).clamp(0.0, most_s), ..reading })
}

/// Samples of an empty kernel between a series' own rounds. Where the overhead wanders, they have the work's share of that.
pub(super) struct Alongside(Samples);

impl Alongside {
    /// `None` if the overhead is steady, or if that does not matter to work of `work_s`.
    pub fn if_needed(sampler: &mut dyn Sampler, work_s: f64) -> Option<Self> {
        let timer = sampler.traits().timer;
        let wanders = sampler.traits().clock == Clock::Events && sampler.launches()?.has_wandering_overhead();
        (wanders && NEGLIGIBLE * work_s < timer.blur_s).then(|| Self(Samples::blurred(timer.blur_s)))
    }

    pub fn take_round(&mut self, sampler: &mut dyn Sampler, shape: Shape, mut patience: Patience) -> Outcome {
        let shape = Shape { calls: 1, ..for_known_work(sampler, shape) };
        if let Attempt::Taken(taken) = round::take(sampler, &mut Subject::EmptyKernel, shape, &mut patience, &mut 0)? {
            self.0.push_round(taken.round.times_s);
        }
        Ok(())
    }

    /// `None` if there are too few samples.
    pub fn overhead(&self, sampler: &mut dyn Sampler) -> Outcome<Option<Reading>> {
        let is_enough = self.0.values().len() >= FEWEST_SAMPLES && self.0.rounds() >= MIN_ROUNDS;
        Ok(is_enough.then(|| Reading::of(&self.0)).map(less_the_kernel(sampler)?))
    }
}

/// [`overhead`] at its most precise, as this thread has lately read it on `queue` if it has. Its error then orders none
/// of the measurements that share it.
pub(super) fn recent_overhead(
    sampler: &mut dyn Sampler,
    queue: QueueId,
    shape: Shape,
    patience: Patience,
) -> Outcome<Option<Reading>> {
    const LIFE: Duration = Duration::from_secs(5);
    type Key = (QueueId, Shape);
    thread_local! {
        static LATEST: Cell<Option<(Key, Duration, Reading)>> = const { Cell::new(None) };
    }
    let now = sampler.now();
    if let Some((.., reading)) = LATEST.get().filter(|&(key, then, _)| key == (queue, shape) && now - then < LIFE) {
        return Ok(Some(reading));
    }
    let reading = overhead(sampler, shape, patience, 0.0)?;
    LATEST.set(reading.map(|reading| ((queue, shape), now, reading)));
    Ok(reading)
}

/// Raw samples of an empty kernel. Their outliers show how often the machine delays work whose own time is constant.
pub(super) fn empty_samples_s(sampler: &mut dyn Sampler, shape: Shape, mut patience: Patience) -> Outcome<Vec<f64>> {
    let (shape, began, mut samples_s) = (for_known_work(sampler, shape), sampler.now(), Vec::new());
    while samples_s.len() < ENOUGH_SAMPLES && sampler.now() - began < ENOUGH_TIME {
        match round::take(sampler, &mut Subject::EmptyKernel, shape, &mut patience, &mut 0)? {
            Attempt::Taken(taken) => samples_s.extend(taken.round.times_s),
            Attempt::Lapsed { .. } => break,
        }
    }
    Ok(samples_s)
}

/// Whether samples whose uncorrected median is `median_s` are as short as samples with no work in them.
pub(super) fn is_nothing(sampler: &mut dyn Sampler, median_s: f64, shape: Shape, patience: Patience) -> Outcome<bool> {
    let Some(kernel) = read(sampler, Subject::EmptyKernel, shape, patience, (f64::INFINITY, FEWEST_SAMPLES))?
        .filter(|kernel| median_s < kernel.median_s)
    else {
        return Ok(false);
    };
    // The threshold is close to the time of no work, because a small copy or fill can be quicker than any kernel.
    let nothing = read_nothing(sampler, shape, patience, f64::INFINITY)?;
    Ok(nothing.is_some_and(|nothing| median_s < nothing.median_s + 0.25 * (kernel.median_s - nothing.median_s)))
}
