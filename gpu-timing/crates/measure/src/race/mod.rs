//! Finds the fastest of many candidates, with as few samples as will tell.

mod entrant;
mod outcome;

use std::cell::Cell;
use std::time::Duration;

use base::make;

pub use outcome::Race;

use self::entrant::{Entrant, Overheads};
pub(crate) use self::outcome::Decided;
use base::{DeviceInfo, Error, Outcome, Result, bail, error};
use device::api::sampler::{Clock, Sampler};
use results::{DEFAULT_THRESHOLD, DoubtKind, Measurement, Method, Settings};

use crate::method;
use crate::pacer::Pacer;
use crate::warm_up::warm_up;
use crate::work::Work;

pub const MOST_CANDIDATES: usize = 100_000;
const SAMPLES_A_TURN: usize = 4;
/// Close candidates get at least this many samples, and then more while there is time.
const FEWEST_SAMPLES: usize = 8;
const TIME_FOR_TURNS: Duration = Duration::from_millis(200);
/// They need no more once they have this many, and their times are known to this share.
const ENOUGH_SAMPLES: usize = 32;
const PRECISION: f64 = 0.005;
/// The limit on sampling in the winner's full measurement, which is there for its checks.
const TIME_TO_VERIFY_S: f64 = 0.03;

/// The candidates. `work` runs the one at `current`.
pub struct Entrants<'a> {
    pub count: usize,
    pub current: &'a Cell<usize>,
    pub work: &'a mut dyn Work,
}

/// Takes a full measurement.
type Verify<'a> = &'a dyn Fn(&Settings, &mut dyn Work) -> Result<Measurement>;

pub(super) fn hold<'a>(
    new_sampler: &dyn Fn() -> Result<Box<dyn Sampler + 'a>>,
    device: &DeviceInfo,
    settings: &Settings,
    entrants: Entrants,
    verify: Verify,
) -> Result<Decided> {
    if !(1..=MOST_CANDIDATES).contains(&entrants.count) {
        bail!(InvalidInput, "`fastest` takes from 1 to {MOST_CANDIDATES} candidates");
    }
    let open = || {
        let mut sampler = new_sampler()?;
        sampler.calibrate()?;
        method::trace(&mut *sampler, settings, true).map(|()| sampler)
    };
    let mut sampler = open()?;
    let (pacer, clock) = (Pacer::new(&mut *sampler, device.clock_hz)?, sampler.traits().clock);
    let mut search = Search { settings, entrants, field: Vec::new(), pacer, overheads: Overheads::default() };
    search.warm_up(&mut *sampler, device)?;
    let checks = checks_only(settings);
    loop {
        search.take_turns(&mut *sampler)?;
        let Some(&best) = search.leaders().first() else { return Err(search.all_failed()) };
        if search.entrant(best).verified.is_some() {
            return Ok(search.decide());
        }
        // The target lends its tools to one sampler at a time.
        drop(sampler);
        search.entrants.current.set(best);
        let measured = verify(&checks, search.entrants.work).and_then(seen_whole);
        sampler = open().map_err(|later| unusable(best, measured.as_ref().err().unwrap_or(&later), &later))?;
        let verified = |search: &mut Search, _: &mut dyn Sampler| {
            search.field[best].as_mut().expect("it leads").verify(measured?, clock);
            Ok(())
        };
        search.attempt(&mut *sampler, best, verified)?;
        // More turns are only for a leader that has fallen. They could otherwise pass the lead round among ties.
        if search.leaders().first() == Some(&best) {
            return Ok(search.decide());
        }
    }
}

/// Settings for a short measurement that keeps every check on the cold time.
fn checks_only(settings: &Settings) -> Settings {
    let defaults = Settings::default();
    let mut checks = make!(Settings {
        no_batch: true,
        graph: false,
        sustained: None,
        skip_time: None,
        stopping_criterion: defaults.stopping_criterion,
        parameters: defaults.parameters,
        ..settings.clone()
    });
    checks.parameters.insert("max-time".into(), TIME_TO_VERIFY_S);
    checks
}

/// Refuses a time that is known to be too short.
fn seen_whole(measurement: Measurement) -> Result<Measurement> {
    match measurement.doubts.iter().find(|doubt| doubt.kind == DoubtKind::Unaccounted) {
        Some(doubt) => Err(error!("{doubt}")),
        None => Ok(measurement),
    }
}

fn unusable(index: usize, cause: &Error, later: &Error) -> Error {
    error!("the candidate at position {index} left the device unusable: {cause}")
        .of_kind(later.kind())
        .caused_by(cause.clone())
}

struct Search<'s, 'a> {
    settings: &'s Settings,
    entrants: Entrants<'a>,
    /// Each candidate's samples, or why it is out.
    field: Vec<Result<Entrant>>,
    pacer: Pacer,
    overheads: Overheads,
}

impl Search<'_, '_> {
    fn entrant(&self, index: usize) -> &Entrant {
        self.field[index].as_ref().expect("it has not failed")
    }

    /// Does `step` for one candidate, which is out if that fails. It is an error only if the device has failed too.
    fn attempt(
        &mut self,
        sampler: &mut dyn Sampler,
        index: usize,
        step: impl FnOnce(&mut Self, &mut dyn Sampler) -> Outcome,
    ) -> Result<()> {
        self.entrants.current.set(index);
        if let Err(cause) = step(self, sampler).map_err(device::backends::adopt) {
            // The first wait takes an error that the work left behind. One that comes again is there to stay.
            sampler.finish().or_else(|_| sampler.finish()).map_err(|later| unusable(index, &cause, &later))?;
            self.field[index] = Err(cause);
        }
        Ok(())
    }

    fn warm_up(&mut self, sampler: &mut dyn Sampler, device: &DeviceInfo) -> Result<()> {
        let (cache, is_ours) = (method::cache_for(self.settings, device), self.settings.method == Method::Corrected);
        // Only the first that runs waits for the device's clock to rise.
        let mut rated_clock_hz = device.clock_hz;
        self.field.resize_with(self.entrants.count, || Err(error!("it has not run")));
        for index in 0..self.entrants.count {
            self.attempt(sampler, index, |search, sampler| {
                let pace = warm_up(sampler, search.entrants.work, search.settings, cache, rated_clock_hz, is_ours)?;
                rated_clock_hz = None;
                let shape = method::single_sample(pace, cache, sampler.traits().clock, search.settings);
                search.field[index] = Ok(Entrant::new(sampler, pace, shape));
                Ok(())
            })?;
        }
        self.pacer.recover(sampler)
    }

    /// The fastest so far, and then those that are not clearly slower.
    fn leaders(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.field.len()).filter(|&index| self.field[index].is_ok()).collect();
        tiny_sort::stable::sort_by(&mut order, |&a, &b| self.entrant(a).time_s.total_cmp(&self.entrant(b).time_s));
        let bar_s = order.first().map_or(0.0, |&best| self.entrant(best).bounds.high_s * (1.0 + DEFAULT_THRESHOLD));
        order.retain(|&index| self.entrant(index).bounds.low_s <= bar_s);
        order
    }

    fn take_turns(&mut self, sampler: &mut dyn Sampler) -> Result<()> {
        let (began, is_noisy) = (sampler.now(), sampler.traits().clock == Clock::Host);
        for turn in 0.. {
            let mut due = self.leaders();
            let (is_close, has_time) = (due.len() > 1, sampler.now() - began < TIME_FOR_TURNS);
            due.retain(|&index| !self.entrant(index).is_overruled);
            let wants_more = |&index: &usize| {
                let it = self.entrant(index);
                let is_settled = it.count() >= ENOUGH_SAMPLES && it.is_precise(PRECISION);
                it.count() == 0 || (is_close && (it.count() < FEWEST_SAMPLES || (has_time && !is_settled)))
            };
            // All take the turn or none does, so that a drift reaches all alike.
            if !due.iter().any(wants_more) {
                break;
            }
            tiny_sort::stable::sort(&mut due);
            if turn % 2 == 1 {
                due.reverse();
            }
            // A busy spell of the host's outlasts several samples in a row, so there each candidate takes one at a time.
            let (laps, count) = if is_noisy { (SAMPLES_A_TURN, 1) } else { (1, SAMPLES_A_TURN) };
            for &index in due.iter().cycle().take(laps * due.len()) {
                self.attempt(sampler, index, |search, sampler| {
                    let Ok(entrant) = &mut search.field[index] else { return Ok(()) };
                    let shared = (search.settings, &mut search.pacer, &mut search.overheads);
                    entrant.sample(sampler, search.entrants.work, count, shared)
                })?;
            }
        }
        Ok(())
    }

    fn all_failed(&self) -> Error {
        let first = self.field[0].as_ref().err().expect("none is left");
        error!("every candidate failed, and the first with: {first}").of_kind(first.kind()).caused_by(first.clone())
    }

    fn decide(self) -> Decided {
        let mut ties = self.leaders();
        let best = ties.remove(0);
        let measurement = self.entrant(best).verified.clone().expect("the winner is verified");
        Decided {
            best,
            ties,
            measurement,
            times: self.field.into_iter().map(|it| it.map(Entrant::into_times)).collect(),
        }
    }
}
