//! Compares two builds in one run: several workers from each of two builds take turns at every state.

mod overlap;

use self::overlap::Overlap;
use super::Definition;
use super::executor::{Executor, Job, Supervisor, Waiting, Worker};
use super::plan::{Selection, Sweep};
use crate::error::{Result, error};
use crate::measure::Mode;
use crate::results::compare::{Comparer, Comparison, Design, Verdict, compare_by};
use crate::results::{Benchmark, Coordinate, Measurement, Report, Run, State, Status};

const OLD: usize = 0;
const NEW: usize = 1;
/// How often each pair of workers measures a state that stays unsure. It is odd, so one turn is the middle one.
const TURNS_IF_UNSURE: usize = 3;

pub(crate) struct PairedRun {
    /// A worker of the other build and one of this. Each pair is one repeat.
    pairs: Vec<[Supervisor; 2]>,
    /// What each pair's workers measured, without samples.
    runs: Vec<[Run; 2]>,
    overlap: Overlap,
    threshold: f64,
    /// About how many times the final comparison will judge.
    tests: usize,
    warnings: Vec<String>,
}

/// What one pair made of a state. The other build's is absent if it has no such state.
struct Turn {
    old: Option<Report>,
    new: Report,
}

impl Turn {
    fn measurements(&self) -> Option<(&Measurement, &Measurement)> {
        self.old.as_ref()?.measurement().zip(self.new.measurement())
    }
}

/// What a paired run is to cover.
pub(crate) struct Coverage<'a> {
    pub catalog: &'a [Vec<Definition>],
    pub selections: &'a [Selection],
    pub states: usize,
    pub workers: usize,
    pub threshold: f64,
}

impl PairedRun {
    /// Refuses an old program that cannot be a worker, with an error that reads on from its name.
    /// `run` has the devices and benchmarks, and no states yet.
    pub fn new(old_and_new: [Worker; 2], run: &Run, coverage: &Coverage) -> Result<Self> {
        let mut pairs: Vec<_> = (0..coverage.workers).map(|_| old_and_new.clone().map(Supervisor::new)).collect();
        let (release, outlines) = pairs[0][OLD].introduce()?;
        let mut warnings = Vec::new();
        if release != env!("CARGO_PKG_VERSION") {
            warnings.push(format!(
                "The builds use different releases of gpu-timing, which may time differently: {release} on the old \
                 side, {} on the new.",
                env!("CARGO_PKG_VERSION")
            ));
        }
        let overlap = Overlap::new(coverage.catalog, outlines);
        warnings.extend(overlap.mismatches(coverage.selections));
        let mut blank = run.clone();
        blank.meta = None;
        let runs = vec![[blank.clone(), blank]; coverage.workers];
        Ok(Self { pairs, runs, overlap, threshold: coverage.threshold, tests: 2 * coverage.states, warnings })
    }

    /// How many of the workers hold a context on a device.
    pub fn contexts(&self) -> usize {
        self.pairs.iter().flatten().filter(|worker| worker.has_context()).count()
    }

    /// Measures a state in both builds, and returns this build's middle report. `None` if `waiting` gave up.
    pub fn measure(&mut self, sweep: &Sweep, point: &[Coordinate], waiting: Waiting) -> Result<Option<Report>> {
        let job = Job::new(sweep.definition, sweep.device, point.to_vec(), Mode::Measure);
        let is_in_both = self.overlap.has(sweep.definition, point);
        let mut turns: Vec<Vec<Turn>> = self.pairs.iter().map(|_| Vec::new()).collect();
        for lap in 0..TURNS_IF_UNSURE {
            for (pair, own_turns) in turns.iter_mut().enumerate() {
                // Old-new and then new-old, so that a steady drift cancels.
                let order = if (lap + pair) % 2 == 0 { [OLD, NEW] } else { [NEW, OLD] };
                let mut reports = [None, None];
                for side in order.into_iter().filter(|&side| side == NEW || is_in_both) {
                    let siblings = self.contexts() - usize::from(self.pairs[pair][side].has_context());
                    let job = Job { siblings, ..job.clone() };
                    let Some(report) = self.pairs[pair][side].measure(job, waiting)? else { return Ok(None) };
                    reports[side] = Some(report);
                }
                let [old, new] = reports;
                let turn = Turn { old, new: new.expect("this build always takes its turn") };
                if turn.measurements().is_none() {
                    // There is no ratio to refine, and a hang would cost its timeout again.
                    return Ok(Some(self.keep(sweep, point, vec![turn])));
                }
                own_turns.push(turn);
            }
            if lap == 0 && !self.is_unsure(sweep, turns.iter().flatten()) {
                break;
            }
        }
        // The middle turn leaves out one that a neighbour disturbed.
        let ratio =
            |turn: &Turn| turn.measurements().map_or(1.0, |(old, new)| new.cold.quoted_s() / old.cold.quoted_s());
        Ok(Some(self.keep(sweep, point, turns.into_iter().map(|turns| middle(turns, ratio)).collect())))
    }

    fn is_unsure<'a>(&self, sweep: &Sweep, turns: impl Iterator<Item = &'a Turn>) -> bool {
        let (old, new): (Vec<_>, Vec<_>) = turns.filter_map(Turn::measurements).unzip();
        let comparer = Comparer { device: &sweep.device.info, threshold: self.threshold, tests: self.tests };
        comparer.changes(Design::Paired, &old, &new).iter().any(|change| change.verdict == Verdict::Unsure)
    }

    /// Records a turn for each pair, from the first on.
    fn keep(&mut self, sweep: &Sweep, point: &[Coordinate], turns: Vec<Turn>) -> Report {
        if let Some(Report { status: Status::Failed(cause), .. }) = &turns[0].old
            && turns[0].new.measurement().is_some()
        {
            self.warnings.push(format!("The old build failed at {}: {cause}", sweep.id(point.to_vec())));
        }
        for (turn, runs) in turns.iter().zip(&mut self.runs) {
            for (report, run) in [turn.old.clone(), Some(turn.new.clone())].into_iter().zip(runs) {
                let Some(mut report) = report else { continue };
                report.drop_samples();
                let Benchmark { states, .. } = &mut run.benchmarks[sweep.selection];
                let backend = sweep.device.info.backend.clone();
                states.push(State { device: sweep.device.id, backend, point: point.to_vec(), report });
            }
        }
        middle(turns, |turn| turn.new.measurement().map_or(0.0, |it| it.cold.quoted_s())).new
    }

    /// Ends the workers, and compares.
    pub fn finish(self, selections: &[Selection]) -> Result<Comparison> {
        drop(self.pairs);
        let (old, new): (Vec<_>, Vec<_>) = self.runs.into_iter().map(<(Run, Run)>::from).unzip();
        let mut comparison = compare_by(Design::Paired, &old, &new, self.threshold)
            .map_err(|cause| error!("{}", [vec![cause.to_string()], self.warnings.clone()].concat().join("\n")))?;
        comparison.rows.extend(self.overlap.removed(selections));
        comparison.warnings.extend(self.warnings);
        Ok(comparison)
    }
}

fn middle(mut turns: Vec<Turn>, by: impl Fn(&Turn) -> f64) -> Turn {
    tiny_sort::stable::sort_by(&mut turns, |a, b| by(a).total_cmp(&by(b)));
    turns.swap_remove(turns.len() / 2)
}
