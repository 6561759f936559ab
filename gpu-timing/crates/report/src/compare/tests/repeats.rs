use results::Doubt;

use super::*;

fn hundreds(factors: &[f64]) -> Vec<Run> {
    runs(&factors.iter().map(|factor| factor * 100.0).collect::<Vec<_>>())
}

#[test]
fn one_disturbed_process_swings_no_verdict() {
    for (old, new, expected) in [
        ([1.0, 1.0, 1.0], [1.5, 1.5, 4.0], "slower"),
        ([1.0, 1.0, 4.0], [1.5, 1.5, 1.5], "slower"),
        ([1.0, 1.0, 1.0], [1.03, 1.03, 1.2], "slower"),
        ([1.0, 1.0, 1.0], [1.0, 1.0, 4.0], "same"),
        ([1.0, 1.0, 4.0], [1.0, 1.0, 1.0], "same"),
        ([1.5, 1.5, 1.5], [1.0, 1.0, 4.0], "faster"),
        // The old code has been seen to take that long, or the new code that little.
        ([1.0, 1.0, 1.1], [1.1, 1.1, 1.1], "unsure"),
        ([1.0, 1.0, 1.0], [1.0, 1.1, 1.1], "unsure"),
    ] {
        let [as_files, in_one_file] = [hundreds as fn(&[f64]) -> _, |factors| vec![joined(&hundreds(factors))]]
            .map(|side| findings(&side(&old), &side(&new)));
        assert_eq!([as_files, in_one_file], [[expected]; 2], "{old:?} to {new:?}");
    }
}

#[test]
fn one_disturbed_pair_swings_no_verdict() {
    let measured = |factors: [f64; 4]| joined(&hundreds(&factors)).all_states().next().unwrap().report.clone();
    let verdict = |old, new| {
        let comparer = Comparer { device: &DeviceInfo::default(), gate: &Gate::default(), tests: 10 };
        let [old, new] = [old, new].map(measured);
        comparer.changes(Design::Paired, &[old.measurement().unwrap()], &[new.measurement().unwrap()])[0].verdict
    };
    assert_eq!(verdict([1.0, 1.2, 3.0, 1.0], [1.05, 1.26, 1.05, 1.05]), Verdict::Slower);
    assert_eq!(verdict([1.0, 1.2, 1.0, 1.0], [1.0, 1.2, 3.0, 1.0]), Verdict::Same);
}

#[test]
fn a_lone_process_must_pass_what_unchanged_code_has_been_seen_to_do() {
    let hot = |micros| [run([changed(cold(19.0), |it| it.hot = Some(times(micros, 0.1)))])];
    assert_eq!([20.2, 20.9].map(|new| findings(&hot(19.0), &hot(new))[0]), ["unsure", "slower"]);

    let launches = |micros| [run([changed(cold(micros), |it| it.doubts.push(Doubt::of(DoubtKind::LaunchBound)))])];
    assert_eq!([22.5, 26.0].map(|new| findings(&launches(20.2), &launches(new))[0]), ["unsure", "slower"]);

    let (old, mut new) = ([run([cold(50.0), cold(76.0)])], [run([cold(50.0), cold(84.0)])]);
    assert_eq!(findings(&old, &new), ["same", "slower"]);
    new[0].benchmarks[0].states.reverse();
    assert_eq!(findings(&old, &new), ["unsure", "same"], "its buffers lie elsewhere");
}

#[test]
fn a_cpus_drift_is_no_regression_however_many_processes_agree() {
    let on_cpu = |factor: f64| {
        let mut runs = hundreds(&[factor; 12]);
        runs.iter_mut().for_each(|run| run.devices[0].info.kind = DeviceKind::Cpu);
        runs
    };
    assert_eq!([1.07, 1.2].map(|new| findings(&on_cpu(1.0), &on_cpu(new))[0]), ["unsure", "slower"]);
}

#[test]
fn on_a_cpu_that_others_share_the_fastest_samples_decide() {
    // A core that is free throughout a process, for a moment of it, or never. Sharing it doubles the time.
    let [free, briefly, never] = [[1.0, 1.0], [2.0, 1.0], [2.0, 1.7]];
    let side = |factor: f64, groups: &[(usize, [f64; 2])]| {
        let process = |[median, fastest]: [f64; 2]| {
            let lower = |it: &mut Measurement| it.cold.spread.as_mut().unwrap().min_s = 99.5e-6 * factor * fastest;
            let mut run = run([changed(cold(100.0 * factor * median), lower)]);
            run.devices[0].info.kind = DeviceKind::Cpu;
            run
        };
        groups.iter().flat_map(|&(count, times)| vec![process(times); count]).collect::<Vec<_>>()
    };
    let (calm, busy) = ([(11, free), (1, never)], [(2, briefly), (10, never)]);
    for (old, new) in [(&calm, &calm), (&calm, &busy), (&busy, &calm), (&busy, &busy)] {
        let [unchanged, slowed] = [1.0, 1.2].map(|factor| findings(&side(1.0, old), &side(factor, new))[0]);
        assert!(
            ["same", "unsure"].contains(&unchanged) && slowed == "slower",
            "{old:?} to {new:?}: {unchanged}, {slowed}"
        );
    }
    let compared = compare_with(&side(1.0, &busy), &side(1.2, &calm), DEFAULT_THRESHOLD).unwrap();
    assert!((compared.rows[0].finding.changes()[0].share() - 0.2).abs() < 1e-6);
    assert!(compared.to_string().contains("each side's fastest sample"));

    let lucky = [(1, [1.0, 0.7]), (11, [1.05, 1.0])];
    assert_ne!(findings(&side(1.0, &lucky), &side(1.0, &[(12, free)])), ["slower"], "one sample is no evidence");
    assert_eq!(findings(&side(1.0, &calm), &side(1.0, &[(12, [4.0, 1.0])])), ["slower"], "no sharing explains it");
}

/// A host's processes that all have this time and this length of a clock cycle.
fn clocked(time: f64, cycle: f64) -> Vec<Run> {
    let mut run = run([changed(cold(100.0 * time), |it| it.cold.reference_s = Some(3e-6 * cycle))]);
    run.devices[0].info.kind = DeviceKind::Cpu;
    vec![run; 12]
}

#[test]
fn a_change_in_the_hosts_clock_is_no_change_in_the_work() {
    for (time, cycle, expected) in [
        (1.14, 1.14, "unsure"),
        (1.14, 1.0, "slower"),
        (1.2 * 1.14, 1.14, "slower"),
        (1.2 / 1.12, 1.0 / 1.12, "slower"),
        // Work that waits for memory, while the clock is faster.
        (1.04, 1.0 / 1.14, "unsure"),
        (1.0 / 1.14, 1.0 / 1.14, "unsure"),
    ] {
        assert_eq!(findings(&clocked(1.0, 1.0), &clocked(time, cycle)), [expected], "{time} at {cycle}");
    }
}

#[test]
fn a_host_is_measured_again_only_if_that_could_show_a_slowdown() {
    let is_open = |old: &[Run], time: f64, cycle: f64| {
        let change = compare(old, &clocked(time, cycle)[..3]).unwrap().rows[0].finding.changes()[0];
        assert_eq!(change.verdict, Verdict::Unsure, "{time} at {cycle}");
        change.may_be_slower
    };
    let steady = clocked(1.0, 1.0);
    assert!(is_open(&steady, 1.14, 1.06), "the slow clock may not be the cause");
    assert!(!is_open(&steady, 1.07, 1.0), "it is within the drift");
    let lucky = [&steady[1..], &clocked(0.9, 1.0)[..1]].concat();
    assert!(!is_open(&lucky, 1.03, 1.0), "the old side does not confirm its own fastest sample");
}

/// A run for each process, with a state for each of `micros`. `offset_us` takes the process and the state.
fn suite(processes: usize, micros: &[f64], offset_us: &mut dyn FnMut(usize, usize) -> f64) -> Vec<Run> {
    let mut state = |process, (state, micros): (usize, &f64)| cold(micros + offset_us(process, state));
    (0..processes).map(|process| run(micros.iter().enumerate().map(|it| state(process, it)))).collect()
}

#[test]
fn processes_that_agree_lower_the_floor() {
    assert_eq!(verdict(&[1.84], &[2.2]), "under floor");
    assert_eq!(verdict(&[1.82, 1.84, 1.87], &[2.18, 2.2, 2.23]), "slower");
    assert_eq!(verdict(&[1.82, 1.84, 1.87], &[1.83, 1.85, 1.87]), "same");
    assert_eq!(verdict(&[1.6, 1.84, 2.0], &[1.9, 2.2, 2.4]), "unsure");
    assert_eq!(verdict(&[1.84; 3], &[1.9; 3]), "same", "a few can agree by chance");

    let [old, new] = [1.84, 2.2].map(|micros| {
        let mut runs = runs(&[micros; 3]);
        runs.iter_mut().for_each(|run| run.benchmarks[0].settings = None);
        runs
    });
    assert_eq!(findings(&old, &new), ["under floor"], "nvbench's short times jump in some processes");
}

#[test]
fn an_offset_that_other_states_show_is_no_slowdown_of_one_that_happens_to_lack_it() {
    let finding = |jump_us: f64| {
        let [old, new] = [0.0, 0.25].map(|first_us| {
            let jumps = |process: usize, state: usize| if (process + state).is_multiple_of(3) { 0.0 } else { jump_us };
            suite(3, &[2.0; 8], &mut |process, state| if state == 0 { first_us } else { jumps(process, state) })
        });
        findings(&old, &new)[0]
    };
    assert_eq!([0.0, 0.25].map(finding), ["slower", "unsure"]);
}

#[test]
fn a_processs_gap_between_launches_is_no_change_and_hides_none() {
    let finding = |launches: f64, slowed_us: f64, new_gaps_us: [f64; 3]| {
        let side = |gaps_us: [f64; 3], slowed_us: f64| {
            let times = |gaps: f64, gap_us: f64| {
                let micros = launches * 2.0 + slowed_us + gaps * gap_us;
                make!(Times { reference_s: Some((1.0 + gap_us) * 1e-6), ..times(micros, 0.1) })
            };
            let measured = |gap_us| {
                let (cold, hot) = (times(launches - 1.0, gap_us), Some(times(launches, gap_us)));
                run([Status::Measured(Box::new(make!(Measurement { cold, hot })))])
            };
            gaps_us.map(measured)
        };
        findings(&side([0.88, 0.9, 0.95], 0.0), &side(new_gaps_us, slowed_us))[0]
    };
    for launches in [1.0, 10.0] {
        assert_eq!(finding(launches, 0.0, [1.1, 1.12, 1.18]), "same", "{launches}");
        assert_eq!(finding(launches, 0.3 * launches, [0.65, 0.67, 0.72]), "slower", "{launches}");
    }
    assert_eq!(finding(1.0, 0.0, [1.9, 1.92, 1.98]), "slower", "no two processes differ by so much");
}

#[test]
fn a_comparison_says_what_it_could_have_found() {
    let [old, new] = [0, 1].map(|_| suite(3, &[2.0, 100.0, 100.0], &mut |_, _| 0.0));
    let compared = compare(&old, &new).unwrap();
    let findable = compared.findable(&compared.rows[0]).unwrap();
    assert_eq!(compared.findable(&compared.rows[1]), Some(DEFAULT_THRESHOLD));
    let text = compared.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(text.contains("of 2.00% could have been found in half") && text.contains("hardest is work n=0"), "{text}");
    for (share, is_found) in [(0.9 * findable, false), (1.1 * findable, true)] {
        let slowed = suite(3, &[2.0 * (1.0 + share), 100.0, 100.0], &mut |_, _| 0.0);
        assert_eq!(findings(&old, &slowed)[0] == "slower", is_found, "{share}");
    }
}
