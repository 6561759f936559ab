//! gpu-timing gives back what it takes from the driver, and leaves the thread's context as it was.

use std::path::Path;

use end_to_end::regions::{Session, row};
use end_to_end::spin::Spin;
use end_to_end::stand_in::holdings;
use end_to_end::{State, program};
use gpu_timing::cudarc::driver::{result, sys};
use gpu_timing::{Cuda, Outcome, Settings, Target, Timer, TimerGroup, gpu_test, measure_with, region};

use crate::install::{FOLDER, MISUSE};

/// How `action` changes what the process holds, and the thread's context.
pub fn changes(action: impl FnOnce() -> Outcome) -> Outcome<Vec<String>> {
    let (before, context) = (holdings()?, result::ctx::get_current()?);
    action()?;
    let changed = holdings()?.into_iter().filter(|(kind, count)| *count != before[kind]);
    let mut changes: Vec<_> = changed.map(|(kind, count)| format!("{kind} {:+}", count - before[&kind])).collect();
    changes.extend((result::ctx::get_current()? != context).then(|| "the current context".to_owned()));
    Ok(changes)
}

#[track_caller]
pub fn assert_leaves_nothing(action: impl FnOnce() -> Outcome) {
    assert_eq!(changes(action).unwrap(), [""; 0]);
}

pub fn brief() -> Settings {
    let mut settings = Settings::default();
    settings.parameters.insert("max-time".into(), 0.02);
    settings.graph = true;
    settings
}

/// A target that shares no tools with another.
pub fn borrowed(gpu: &Cuda) -> Target {
    // SAFETY: an open device's stream lasts as long as the process.
    unsafe { Target::from_raw_cuda_stream(gpu.stream().cu_stream()) }.unwrap()
}

#[gpu_test]
fn timers_give_back_their_events(gpu: &Cuda) -> Outcome {
    // With no context current, each call has one to push and to pop.
    // SAFETY: null means no context.
    unsafe { result::ctx::set_current(std::ptr::null_mut()) }?;
    assert_leaves_nothing(|| {
        let (mut timer, mut group) = (Timer::new(gpu.stream())?, TimerGroup::new([gpu.stream(); 3])?);
        let before = holdings()?["events"];
        for _ in 0..20 {
            timer.start().and(group.start())?;
            timer.elapsed()?;
            timer.stop().and(group.stop())?;
            timer.elapsed().and(group.elapsed())?;
        }
        assert!((1..=12).contains(&(holdings()?["events"] - before)));
        // It is dropped while it runs.
        Ok(timer.start()?)
    });
    Ok(())
}

#[gpu_test]
fn a_measurement_gives_back_its_tools_however_it_ends(gpu: &Cuda) -> Outcome {
    let (spin, stream) = (Spin::new(gpu)?, gpu.stream());
    for last_call in [usize::MAX, 10] {
        assert_leaves_nothing(|| {
            let mut calls = 0..last_call;
            let work = || calls.next().map_or(Err("no more calls".into()), |_| spin.launch(stream, 20_000));
            assert_eq!(measure_with(borrowed(gpu), &brief(), work).is_ok(), last_call == usize::MAX);
            Ok(())
        });
    }
    Ok(())
}

#[gpu_test]
fn a_target_keeps_one_set_of_tools_until_it_is_dropped(gpu: &Cuda) -> Outcome {
    let spin = Spin::new(gpu)?;
    assert_leaves_nothing(|| {
        let (target, modules) = (borrowed(gpu), holdings()?["modules"]);
        for _ in 0..3 {
            measure_with(&target, &brief(), || spin.launch(gpu.stream(), 20_000))?;
            assert_eq!(holdings()?["modules"], modules + 1);
        }
        Ok(())
    });
    Ok(())
}

#[gpu_test(axes = (finishes = [true, false]))]
fn a_profile_gives_back_its_events_and_streams(gpu: &Cuda, finishes: bool) -> Outcome {
    let (spin, folder) = (Spin::new(gpu)?, tempfile::tempdir()?);
    assert_leaves_nothing(|| {
        let profile = Session::with(|builder| builder.trace(folder.path().join("trace.json")))?;
        for _ in 0..100 {
            let _region = region!("spin", gpu.stream());
            spin.launch(gpu.stream(), 20_000)?;
        }
        if finishes {
            assert_eq!(row(&profile.finish()?, "spin").timed_calls, 100);
        }
        Ok(())
    });
    Ok(())
}

#[gpu_test]
fn many_states_hold_no_more_than_a_few(gpu: &Cuda) -> Outcome {
    let mut command = program!("cuda-scenarios");
    command.args(["--devices", &gpu.ordinal().to_string(), "-b", "holdings", "--graph", "--max-time", "0.02"]);
    let states = end_to_end::measure(&mut command, 0);
    let (early, late) = states.split_at(states.len() / 2);
    for kind in holdings()?.keys() {
        let count = |state: &State| state.number(&format!("gpu_timing/column/{kind}")).unwrap();
        let [early, late] = [early, late].map(|states| states.iter().map(count).fold(0.0, f64::max));
        // Each of the two targets has events for its deepest round so far, which a busy host can put off.
        assert!(late <= if kind == "events" { early.max(16.0) } else { early }, "{kind}: {early}, then {late}");
    }
    Ok(())
}

#[gpu_test]
fn a_deliberate_leak_is_reported(gpu: &Cuda) -> Outcome {
    let leak_a_timer = || {
        let mut timer = Timer::new(gpu.stream())?;
        timer.start().and(timer.stop())?;
        std::mem::forget(timer);
        Ok(())
    };
    assert_eq!(changes(leak_a_timer)?, ["events +2"]);

    let (spin, target) = (Spin::new(gpu)?, borrowed(gpu));
    let kept = changes(|| Ok(measure_with(&target, &brief(), || spin.launch(gpu.stream(), 20_000)).map(drop)?))?;
    for kind in ["device allocations +", "events +", "modules +", "pinned allocations +", "streams +"] {
        assert!(kept.iter().any(|change| change.starts_with(kind)), "{kind} is not in {kept:?}");
    }

    // SAFETY: null means no context, and the other is valid.
    unsafe {
        assert_eq!(changes(|| Ok(result::ctx::set_current(std::ptr::null_mut())?))?, ["the current context"]);
        let push = || Ok(sys::cuCtxPushCurrent_v2(gpu.context().cu_ctx()).result()?);
        assert_eq!(changes(push)?, ["context pushes +1", "the current context"]);
    }
    Ok(())
}

#[gpu_test]
fn a_destroyed_handle_and_an_unknown_kernel_are_reported(gpu: &Cuda) -> Outcome {
    let destroyed = gpu.context().new_event(None)?.cu_event();
    // SAFETY: to the stand-in, a handle is only a number.
    assert!(unsafe { result::event::query(destroyed) }.is_err());
    assert!(gpu.compile("extern \"C\" __global__ void novel() {}")?.load_function("novel").is_err());

    let path = Path::new(&std::env::var(FOLDER)?).join(MISUSE);
    let misuse = std::fs::read_to_string(&path)?;
    assert!(misuse.lines().count() == 2 && misuse.contains("destroyed") && misuse.contains("`novel`"), "{misuse}");
    // Left there, it would fail this case.
    Ok(std::fs::remove_file(path)?)
}
