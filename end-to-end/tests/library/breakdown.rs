//! The breakdown of `gpu_timing::measure`, beside an application's own profile and threads.

use std::cell::{Cell, RefCell};
use std::sync::Barrier;
use std::thread;

use end_to_end::regions::{Session, take_turn};
use gpu_timing::{Breakdown, Host, Outcome, Profile, RegionRow, Settings, measure_with, region};

fn breakdown_of(mut work: impl FnMut()) -> Option<Breakdown> {
    let mut settings = Settings::default();
    settings.parameters.insert("max-time".into(), 0.02);
    let work = || {
        work();
        Ok(())
    };
    measure_with(Host, &settings, work).unwrap().breakdown
}

fn calls(rows: &[RegionRow]) -> Vec<(String, u64)> {
    rows.iter().map(|row| (row.path.join("/"), row.calls)).collect()
}

#[track_caller]
fn assert_only(name: &str, breakdown: Option<Breakdown>) {
    let breakdown = breakdown.expect("the work has a region");
    assert_eq!(calls(&breakdown.regions), [(name.into(), breakdown.calls)]);
}

/// Enters a region, and runs `then` inside it if regions are on. Only then is a label evaluated.
fn region_then(then: impl FnOnce()) {
    let is_on = Cell::new(false);
    let _work = region!("work", label = if is_on.replace(true) { "" } else { "on" });
    is_on.get().then(then);
}

fn on_another_thread<T: Send>(run: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}

#[test]
fn another_thread_runs_whole_profiles_during_the_breakdown() {
    let _turn = take_turn();
    let profile = || {
        let profile = Profile::builder().table(false).start().unwrap();
        (0..3).for_each(|_| drop(region!("application")));
        assert_eq!(calls(&profile.finish().unwrap().regions), [("application".into(), 3)]);
    };
    assert_only("work[on]", breakdown_of(|| region_then(|| on_another_thread(profile))));
}

#[test]
fn regions_stay_off_on_other_threads() {
    let _turn = take_turn();
    let application = || region_then(|| panic!("regions are on"));
    assert_only("work[on]", breakdown_of(|| region_then(|| on_another_thread(application))));
}

#[test]
fn a_profile_outlasts_the_breakdown_that_it_began_in() -> Outcome {
    let (_turn, profile) = (take_turn(), RefCell::new(None));
    let start = || Profile::builder().table(false).start().unwrap();
    let start_once = || _ = profile.borrow_mut().get_or_insert_with(|| on_another_thread(start));
    assert_only("work[on]", breakdown_of(|| region_then(start_once)));
    drop(region!("after"));
    assert_eq!(calls(&profile.take().unwrap().finish()?.regions), [("after".into(), 1)]);
    Ok(())
}

#[test]
fn regions_around_the_call_stay_open_in_another_threads_profile() -> Outcome {
    let profile = Session::start()?;
    on_another_thread(|| {
        let _tune = region!("tune");
        assert_only("work", breakdown_of(|| drop(region!("work"))));
        drop(region!("after"));
    });
    let rows = calls(&profile.finish()?.regions);
    assert_eq!([&rows[0], &rows[2]], [&("tune".into(), 1), &("tune/after".into(), 1)]);
    assert_eq!((rows[1].0.as_str(), rows.len()), ("tune/work", 3));
    Ok(())
}

#[test]
fn a_guard_that_the_work_holds_between_calls_closes_in_the_profile_that_it_opened_in() -> Outcome {
    let profile = Session::start()?;
    on_another_thread(|| {
        let mut held = None;
        breakdown_of(|| {
            held = None;
            held = Some(region!("held"));
        });
        drop(held);
        drop(region!("after"));
    });
    let paths: Vec<_> = calls(&profile.finish()?.regions).into_iter().map(|(path, _)| path).collect();
    assert_eq!(paths, ["held", "after"]);
    Ok(())
}

#[test]
fn a_thread_that_started_a_profile_keeps_every_call_in_it() -> Outcome {
    let (profile, mut count) = (Session::start()?, 0);
    let breakdown = breakdown_of(|| {
        let _work = region!("work");
        count += 1;
    });
    assert!(breakdown.is_none());
    assert_eq!(calls(&profile.finish()?.regions), [("work".into(), count)]);
    Ok(())
}

#[test]
fn two_threads_have_a_breakdown_each() {
    let _turn = take_turn();
    let both_in_their_pass = Barrier::new(2);
    let measure = || {
        let mut meet = Some(|| _ = both_in_their_pass.wait());
        let breakdown = breakdown_of(|| region_then(|| meet.take().into_iter().for_each(|meet| meet())));
        // So that a thread with no pass fails the test, and does not hang the other.
        meet.into_iter().for_each(|meet| meet());
        breakdown
    };
    for breakdown in thread::scope(|scope| [scope.spawn(measure), scope.spawn(measure)].map(|it| it.join().unwrap())) {
        assert_only("work[on]", breakdown);
    }
}

#[test]
fn a_panic_in_the_breakdown_leaves_regions_off() {
    let _turn = take_turn();
    assert!(std::panic::catch_unwind(|| breakdown_of(|| region_then(|| panic!("on purpose")))).is_err());
    region_then(|| panic!("regions are on"));
    assert_only("work", breakdown_of(|| drop(region!("work"))));
}
