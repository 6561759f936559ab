//! The search for the fastest candidate.

use std::cell::Cell;

use base::{ErrorKind, Result};

use super::*;
use crate::race::{self, Entrants, Race};

/// The race among `count` candidates, and how often each was called.
fn fastest(gpu: &Simulated, count: usize, work: impl Fn(usize, usize) -> Outcome) -> Result<(Race<usize>, Vec<usize>)> {
    let (current, mut calls, device) = (Cell::new(0), vec![0; count], Simulated::info());
    let counted = |(): &mut ()| {
        calls[current.get()] += 1;
        work(current.get(), calls[current.get()])
    };
    let reset = None::<fn(&mut ()) -> Outcome>;
    let work = &mut Closures { data: &mut (), reset, work: counted, backend: PhantomData::<Host> };
    let entrants = Entrants { count, current: &current, work };
    let (sampler, settings) = (&mut gpu.clone(), Settings::default());
    let decided =
        race::hold(Rig::new(sampler, &settings, &device, &Effort::RANKING)?, &mut Overheads::default(), entrants)?;
    Ok((Race::new((0..count).collect(), decided), calls))
}

fn launch(gpu: &Simulated, ns: u64) -> Outcome {
    gpu.launch(ns);
    Ok(())
}

#[test]
fn the_slow_are_dropped_early_and_the_close_tie() {
    let (gpu, times_ns) = (Simulated::default(), [9000, 4050, 30_000, 4000, 4400]);
    let (race, calls) = fastest(&gpu, 5, |index, _| launch(&gpu, times_ns[index])).unwrap();
    assert_eq!((*race.best(), Vec::from_iter(race.ties().copied())), (3, vec![1]));
    for (&index, times) in race.times() {
        assert!(ns(times.median_s).abs_diff(times_ns[index]) <= 32, "{index}: {}", times.median_s);
    }
    assert!(calls[0] < 12 && calls[2] < 12 && calls[1] >= 32, "{calls:?}");
    assert!(ns(race.measurement().cold.median_s).abs_diff(4000) <= 32);
}

#[test]
fn noise_does_not_change_the_winner() {
    for seed in 0..20 {
        let (gpu, rng) = (Simulated::default(), std::cell::RefCell::new(fastrand::Rng::with_seed(seed)));
        // Steps of 1 %, under noise of 6 %.
        let time_ns = |index: usize| 10_000 + 100 * index.abs_diff(17) as u64 + rng.borrow_mut().u64(0..600);
        let (race, _) = fastest(&gpu, 36, |index, _| launch(&gpu, time_ns(index))).unwrap();
        assert!(race.best().abs_diff(17) <= 1, "seed {seed}: {}", race.best());
    }
}

#[test]
fn a_candidate_that_only_looks_fast_cannot_win() {
    let gpu = Simulated::default();
    let (race, _) = fastest(&gpu, 6, |index, call| match (index, call) {
        (0, _) => Err("too many threads".into()),
        (1, 20..) => Err("it fails late".into()),
        (1, _) => launch(&gpu, 3000),
        // It launches nothing.
        (2, _) => Ok(()),
        // It costs 21 µs a call, but the median call is short.
        (3, _) => launch(&gpu, if call % 15 == 0 { 300_000 } else { 1500 }),
        (4, _) => launch(&gpu, 10_000),
        _ => launch(&gpu, 15_000),
    })
    .unwrap();
    assert_eq!((*race.best(), race.ties().count()), (4, 0));
    let failures: Vec<_> = race.failures().map(|(&index, error)| (index, error.to_string())).collect();
    assert_eq!(failures[..2], [(0, "too many threads".into()), (1, "it fails late".into())]);
    assert_eq!((failures.len(), failures[2].0), (3, 2), "{failures:?}");
    assert!(race.times().any(|(&index, times)| index == 3 && times.quoted_s() > 15e-6));
}

#[test]
fn a_race_with_no_winner_is_an_error() {
    let gpu = Simulated::default();
    assert_eq!(fastest(&gpu, 0, |_, _| Ok(())).unwrap_err().kind(), ErrorKind::InvalidInput);
    let error = fastest(&gpu, 3, |_, _| Err("no memory".into())).unwrap_err();
    assert_eq!(error.to_string(), "every candidate failed, and the first with: no memory");
}
