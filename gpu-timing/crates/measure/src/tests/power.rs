//! Work that draws enough power to slow the device.

use base::make;

use super::*;
use crate::tests::simulated::HUNGRY_CLOCKS;

const KERNEL_NS: u64 = 1_344_000;

#[test]
fn cold_and_hot_times_are_a_rested_devices_whatever_ran_before() {
    for heat_ns in [0, 100_000_000] {
        let gpu = Simulated::default();
        measure(&gpu, || gpu.launch(3_200));
        (0..heat_ns / KERNEL_NS).for_each(|_| gpu.launch_hungry(KERNEL_NS));
        gpu.synchronise();
        let found = measure_with(&gpu, &make!(Settings { min_samples: Some(200) }), || gpu.launch_hungry(KERNEL_NS));
        for times in [&found.cold, found.hot.as_ref().unwrap()] {
            assert_eq!(ns(times.spread.unwrap().max_s), (KERNEL_NS as f64 / HUNGRY_CLOCKS[0]) as u64);
            assert_eq!(times.clock_hz, Some(HUNGRY_CLOCKS[0] * RATED_HZ as f64));
        }
        assert_eq!(doubts(&found), [DoubtKind::PowerLimited]);
        assert!(found.sustained.is_none() && found.doubts[0].message.contains("--sustained"));
    }
}

#[test]
fn the_warm_up_does_not_wait_for_a_clock_that_the_work_lowers() {
    let (gpu, mut calls) = (Simulated::default(), 0);
    let only_warm_up = make!(Settings { skip_time: Some(1.0) });
    let status = try_measure(&gpu, &only_warm_up, || {
        calls += 1;
        gpu.launch_hungry(KERNEL_NS);
        Ok(())
    });
    assert!(matches!(status, Ok(Status::Skipped(_))));
    assert_eq!(calls, 2);
}

#[test]
fn work_that_draws_little_power_has_no_rests() {
    let gpu = Simulated::default();
    let found = measure(&gpu, || gpu.launch(KERNEL_NS));
    assert_eq!((gpu.state().paused, doubts(&found)), (Duration::ZERO, vec![]));
}

#[test]
fn work_whose_clock_sags_is_not_called_limited_if_a_loop_of_it_keeps_its_pace() {
    let gpu = Simulated::default();
    let found = measure(&gpu, || (gpu.launch_hungry(56_000), gpu.launch(320_000)));
    assert!(gpu.state().paused > Duration::ZERO);
    assert_eq!(doubts(&found), []);
}

#[test]
fn a_call_that_reaches_the_limit_by_itself_is_called_limited() {
    let gpu = Simulated::default();
    assert_eq!(doubts(&measure(&gpu, || gpu.launch_hungry(200_000_000))), [DoubtKind::PowerLimited]);
}

#[test]
fn the_sustained_time_is_that_of_the_settled_device() {
    let settings = make!(Settings { sustained: Some(1.0) });
    for (share, notes) in [(HUNGRY_CLOCKS[1], vec![DoubtKind::PowerLimited]), (1.0, vec![])] {
        let gpu = Simulated::default();
        let found = measure_with(&gpu, &settings, || {
            if share < 1.0 { gpu.launch_hungry(KERNEL_NS) } else { gpu.launch(KERNEL_NS) }
        });
        let sustained = found.sustained.as_ref().unwrap();
        assert!((sustained.quoted_s() * share * 1e9 / KERNEL_NS as f64 - 1.0).abs() < 1e-3, "{sustained:?}");
        assert_eq!((sustained.clock_hz, doubts(&found)), (Some(share * RATED_HZ as f64), notes));
        assert!(sustained.mean_interval.is_some() && (1.0..1.1).contains(&sustained.wall_s));
    }
}
