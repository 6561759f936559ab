//! The timer's overhead, from samples of an empty kernel, or of no work at all, that are taken just as the work's are.

use base::{Outcome, TimerModel};
use device::api::{Clock, QueueId};
use results::{Samples, quantile, sorted};

use crate::rig::Rig;
use crate::round::{self, Route, Shape, Subject};
use crate::series::{Series, Taken};
use crate::work::Plain;

/// What known work reads.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Overhead {
    pub median_s: f64,
    /// Half the width of the median's interval, beyond the timer's tick.
    pub error_s: f64,
    /// The range of the readings, without the slowest 5 %.
    pub range_s: f64,
}

impl Overhead {
    pub fn of(taken: &Taken, timer: TimerModel) -> Self {
        let samples = taken.samples(Samples::blurred(timer.blur_s, timer.tick_s), &|raw_s| raw_s);
        let ((median_s, interval), sorted) = (samples.median(0.0), sorted(samples.values()));
        let error_s = interval.map_or(0.0, |interval| (interval.high_s - interval.low_s) / 2.0);
        Self { median_s, error_s, range_s: quantile(&sorted, 0.95) - sorted[0] }
    }

    /// Samples until there are `fewest` and the error is within `tolerance_s`, unless that is so already. `None` if even
    /// this subject cannot be queued behind a gate, as under a debugger or a profiler.
    pub fn read(
        rig: &mut Rig,
        series: &mut Series,
        subject: Subject,
        tolerance_s: f64,
        fewest: usize,
    ) -> Outcome<Option<Self>> {
        let (effort, timer) = (rig.effort, rig.traits.timer);
        let is_precise = |taken: &Taken| {
            taken.rounds.len() >= effort.few
                && (taken.count >= effort.plenty
                    || taken.elapsed() >= effort.aside
                    || (taken.count >= fewest && Self::of(taken, timer).error_s <= timer.grain_s().max(tolerance_s)))
        };
        let is_enough = |taken: &Taken| taken.rounds.len().is_multiple_of(effort.few) && is_precise(taken);
        let is_read = is_precise(&series.taken) || series.take(rig, subject, &is_enough)?;
        Ok(is_read.then(|| Self::of(&series.taken, timer)))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Known {
    EmptyKernel,
    Nothing,
}

/// The samples of known work that serve a measurer's series, for as long as its effort lets them.
#[derive(Default)]
pub struct Overheads {
    queue: Option<QueueId>,
    all: Vec<(Known, Series)>,
}

impl Overheads {
    /// Forgets what was read on another queue.
    pub(super) fn on(&mut self, queue: QueueId) -> &mut Self {
        if self.queue.replace(queue) != Some(queue) {
            self.all.clear();
        }
        self
    }

    /// What to subtract from the samples of `work`, each of which reads about `work_s`.
    ///
    /// By events, it is what they report for an empty kernel, minus that kernel's real time. The gap between two events
    /// with nothing between them is the overhead only for work that launches no kernel.
    pub(super) fn of(&mut self, rig: &mut Rig, work: &Series, work_s: f64) -> Outcome<Option<Overhead>> {
        let tolerance_s = rig.effort.overhead_precision * work_s;
        match rig.traits.clock {
            Clock::Commands | Clock::Traced => Ok(Some(Overhead::default())),
            Clock::Events if !matches!(work.shape.route, Some(Route::NoLaunch | Route::Copy(_))) => {
                let kernel_s = round::launches(rig.sampler)?.empty_kernel_s()?;
                let most_s = rig.traits.most_overhead_s;
                let read = self.read(rig, work, Known::EmptyKernel, tolerance_s)?;
                Ok(read.map(|read| Overhead { median_s: (read.median_s - kernel_s).clamp(0.0, most_s), ..read }))
            }
            _ => self.read(rig, work, Known::Nothing, tolerance_s),
        }
    }

    /// Adds a round between the work's own. Where the overhead wanders, those have the work's share of that.
    pub(super) fn follow(&mut self, rig: &mut Rig, work: &Series) -> Outcome {
        self.series(rig, work, Known::EmptyKernel).take(rig, Subject::EmptyKernel, &|_| true).map(drop)
    }

    /// At least `count` readings of an empty kernel in the shape of `work`, sorted. They serve for its overhead too.
    pub(super) fn empty_kernels_s(&mut self, rig: &mut Rig, work: &Series, count: usize) -> Outcome<Option<Vec<f64>>> {
        let series = self.series(rig, work, Known::EmptyKernel);
        let is_read =
            series.taken.count >= count || series.take(rig, Subject::EmptyKernel, &|taken| taken.count >= count)?;
        Ok(is_read.then(|| sorted(&series.taken.raw_s())))
    }

    /// Whether the samples of `work`, whose uncorrected median is `median_s`, are as short as those with no work in them.
    pub(super) fn is_nothing(&mut self, rig: &mut Rig, work: &Series, median_s: f64) -> Outcome<bool> {
        let kernel = self.read(rig, work, Known::EmptyKernel, f64::INFINITY)?;
        let Some(kernel) = kernel.filter(|kernel| median_s < kernel.median_s) else { return Ok(false) };
        // The threshold is close to the time of no work, because a small copy or fill can be quicker than any kernel.
        let nothing = self.read(rig, work, Known::Nothing, f64::INFINITY)?;
        Ok(nothing.is_some_and(|nothing| median_s < nothing.median_s + 0.25 * (kernel.median_s - nothing.median_s)))
    }

    fn read(&mut self, rig: &mut Rig, work: &Series, known: Known, tolerance_s: f64) -> Outcome<Option<Overhead>> {
        let nothing = &mut Plain(|| Ok(()));
        let subject = if known == Known::Nothing { Subject::Work(nothing) } else { Subject::EmptyKernel };
        let (series, fewest) = (self.series(rig, work, known), rig.effort.ample);
        Overhead::read(rig, series, subject, tolerance_s, fewest)
    }

    fn series(&mut self, rig: &mut Rig, work: &Series, known: Known) -> &mut Series {
        // These routes change nothing in how a round is queued.
        let route = work.shape.route.filter(|route| matches!(route, Route::Bulky | Route::Copy(_)));
        let shape = Shape { route, ..work.shape.of_known_work(rig.sampler) };
        self.all.retain(|(_, series)| series.created + rig.effort.overhead_life >= work.created);
        match self.all.iter().position(|(kind, series)| (*kind, series.shape) == (known, shape)) {
            Some(at) => &mut self.all[at].1,
            None => &mut self.all.push_mut((known, work.beside(rig, shape))).1,
        }
    }
}

impl std::fmt::Debug for Overheads {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Overheads").finish_non_exhaustive()
    }
}
