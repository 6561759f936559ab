//! Timers and launches that are unlike the usual ones.

use base::make;

use super::*;

#[test]
fn a_coarse_timer_gives_true_times_and_honest_intervals() {
    let (mut covered, runs) = (0, 100);
    for seed in 0..runs {
        let (gpu, kernel_ns) = (Simulated::default(), 1_000 + 137 * seed);
        gpu.state().coarse = Some((1_024, fastrand::Rng::with_seed(seed)));
        let found = measure_with(&gpu, &make!(Settings { no_batch: true }), || gpu.launch(kernel_ns));
        let interval = found.cold.interval.unwrap();
        assert!(ns(found.cold.median_s).abs_diff(kernel_ns) < 250, "{kernel_ns}: {}", found.cold.median_s);
        assert!(interval.high_s - interval.low_s < 0.5e-6, "{interval:?}");
        assert_eq!((doubts(&found), found.timer.unwrap().tick_s), (vec![], 1024e-9));
        // A kernel that was taken for a bulky one would be sampled one a round, and on a real card read too low.
        assert_eq!(ns(found.cold.overhead_s).abs_diff(overhead_ns(4, Cache::Clean)) / 200, 0, "{kernel_ns}");
        covered += u64::from((ns(interval.low_s)..=ns(interval.high_s)).contains(&kernel_ns));
    }
    assert!(covered >= runs * 9 / 10, "{covered}");
}

#[test]
fn an_overhead_that_wanders_is_read_between_the_works_rounds() {
    let error_ns = |wanders: bool| {
        let (gpu, mut readings) = (Simulated::default(), 0);
        gpu.state().wanders = wanders;
        // Each reading is a nanosecond higher than the last.
        gpu.state().distortion = Some(Box::new(move |ns| {
            readings += 1;
            ns + readings
        }));
        let settings = make!(Settings { no_batch: true, min_samples: Some(512) });
        ns(measure_with(&gpu, &settings, || gpu.launch(3_200)).cold.median_s).abs_diff(3_200)
    };
    let errors_ns = [true, false].map(error_ns);
    assert!(errors_ns[0] < 32 && errors_ns[1] > 200, "{errors_ns:?}");
}

#[test]
fn large_arguments_are_not_in_the_time() {
    for kernel_ns in [2_240, 64_000] {
        let gpu = Simulated::default();
        let found = measure(&gpu, || gpu.launch_large(kernel_ns));
        assert!(found.cold.samples_s.iter().all(|&sample| ns(sample) == kernel_ns), "{found:?}");
        assert_eq!((ns(found.hot.as_ref().unwrap().median_s), doubts(&found)), (kernel_ns, vec![]));
    }
}

#[test]
fn a_setting_that_cannot_apply_says_so() {
    let gpu = Simulated::default();
    let found = measure_with(&gpu, &make!(Settings { graph: true }), || gpu.launch(3_200));
    assert_eq!(found.doubts[0].message, "There is no graph time: only CUDA has graphs.");

    let (settings, reset) = (make!(Settings { sustained: Some(1.0) }), |(): &mut ()| Ok(()));
    let work = |(): &mut ()| Outcome::Ok(&gpu).map(|gpu| gpu.launch(3_200));
    let work = &mut Closures { data: &mut (), reset: Some(reset), work, backend: PhantomData::<Host> };
    let found = measured(measure_work(&gpu, &settings, work));
    assert_eq!((doubts(&found), found.sustained, found.plain_loop), (vec![DoubtKind::IgnoredSetting], None, None));
}

#[test]
fn the_devices_time_decides_on_a_run_up_and_the_hosts_does_not() {
    for (host_us, kernel_ns, expected) in [(0, 5_760, 1), (500, 5_760, 1), (0, 96_000, 9), (500, 96_000, 9)] {
        let (gpu, flushes) = (Simulated::default(), &mut Vec::new());
        gpu.state().run_up = 8;
        let work = |flushes: &mut Vec<f64>| {
            // The calls of a plain loop have none.
            flushes.extend(Some(gpu.state().log.iter().flatten().count() as f64).filter(|&count| count > 0.0));
            gpu.compute_on_host(std::time::Duration::from_micros(host_us));
            Outcome::Ok(&gpu).map(|gpu| gpu.launch(kernel_ns))
        };
        let reset = Some(|_: &mut Vec<f64>| Outcome::Ok(&gpu).map(|gpu| gpu.state().log.clear()));
        let work = &mut Closures { data: flushes, reset, work, backend: PhantomData::<Host> };
        assert_eq!(ns(measured(measure_work(&gpu, &Settings::default(), work)).cold.median_s), kernel_ns);
        assert_eq!(
            results::median(flushes),
            f64::from(expected),
            "{host_us} µs on the host, and {kernel_ns} ns on the device"
        );
    }
}

#[test]
fn work_with_a_reset_is_corrected_for_its_own_kind_of_launch() {
    let launches = [Simulated::launch, Simulated::launch_large];
    for (launch, reset_ms) in launches.into_iter().flat_map(|launch| [0, 7, 200].map(|ms| (launch, ms))) {
        let (gpu, is_fresh) = (Simulated::default(), &mut false);
        let work = |is_fresh: &mut bool| {
            assert!(std::mem::take(is_fresh), "each call follows a reset");
            Outcome::Ok(&gpu).map(|gpu| launch(gpu, 5_760))
        };
        let reset = Some(|is_fresh: &mut bool| {
            gpu.compute_on_host(std::time::Duration::from_millis(reset_ms));
            Outcome::Ok(true).map(|fresh| *is_fresh = fresh)
        });
        let work = &mut Closures { data: is_fresh, reset, work, backend: PhantomData::<Host> };
        assert_eq!(ns(measured(measure_work(&gpu, &Settings::default(), work)).cold.median_s), 5_760, "{reset_ms}");
    }
}
