//! What a plain loop shows of work on the host and on OpenCL. A busy machine only lengthens times, so most bounds are
//! lower ones.

use std::sync::atomic::{AtomicBool, Ordering};

use end_to_end::{State, measure, program, run};
use gpu_timing::{Host, OpenCl, gpu_test};

const RANK: &str = "gpu_timing/column/Rank";

fn scenario(name: &str, flags: &[&str], status: i32) -> Vec<State> {
    measure(program!("misleading-cpu").args(["--max-time", "0.25", "-b", name]).args(flags), status)
}

#[gpu_test]
fn work_whose_cost_lies_in_a_few_calls_shows_its_mean(_: &Host) {
    for state in scenario("deferred", &[], 0) {
        let is_uneven = state.point() != "every=1";
        assert_eq!(state.doubts("uneven"), is_uneven, "{}: {:?}", state.point(), state.doubt_kinds());
        assert_eq!(state.json["gpu_timing"]["by_mean"] == true, is_uneven);
        for tag in ["nv/cpu_only/time/cpu/mean", "gpu_timing/loop/time/cpu/mean"] {
            assert!(state.number(tag).unwrap() > 150e-6, "{}: {tag}", state.point());
        }
    }
}

#[gpu_test]
fn uneven_work_is_ranked_by_its_mean(_: &Host) {
    let states = scenario("race", &[], 0);
    assert_eq!(states.iter().map(|state| state.summary(RANK).unwrap()).collect::<Vec<_>>(), ["fastest", "slower"]);
}

#[gpu_test]
fn work_that_its_event_misses_is_timed_by_markers(gpu: &OpenCl) {
    let states = scenario("routine", &["-d", &gpu.info().name], 1);
    let [both, last, stale, ..] = &states[..] else { panic!("a state is missing") };
    assert_eq!([both, last].map(|state| state.doubts("markers")), [false, true], "{:?}", last.doubt_kinds());
    assert!(last.cold_s() > both.cold_s() / 4.0, "{} for {}", last.cold_s(), both.cold_s());
    stale.assert_failed("the same event from two calls");
}

#[gpu_test]
fn a_busy_host_raises_no_note_on_honest_work(gpu: &OpenCl) {
    let is_done = AtomicBool::new(false);
    let states = std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let honest = ["-a", "every=1", "-b", "routine", "-a", "returns=both", "-d", &gpu.info().name];
        let states = std::panic::catch_unwind(|| scenario("deferred", &honest, 0));
        is_done.store(true, Ordering::Relaxed);
        states.unwrap()
    });
    for state in states {
        assert!(!["uneven", "launch-bound"].iter().any(|kind| state.doubts(kind)), "{:?}", state.doubt_kinds());
    }
}

#[gpu_test]
fn the_sustained_time_is_a_key_and_a_flag_and_reaches_every_output(_: &Host) {
    let folder = tempfile::tempdir().unwrap();
    let [json, csv, page] = ["run.json", "run.csv", "run.html"].map(|name| folder.path().join(name));
    let mut command = program!("misleading-cpu");
    command.args(["--sustained=0.3", "sustained", "--json"]).arg(&json).arg("--csv").arg(&csv).arg("--html").arg(&page);
    assert!(run(&mut command, 0).stdout.contains("Sustained"));
    let [json, csv, page] = [json, csv, page].map(|path| std::fs::read_to_string(path).unwrap());
    assert!(csv.contains("Sustained Mean (sec)") && page.contains(r#""sustained":{"#));
    let state = end_to_end::states(&json).remove(0);
    assert!(state.number("gpu_timing/sustained/time/cpu/mean").unwrap() >= 20e-6);
    assert!((0.3..3.0).contains(&state.number("gpu_timing/sustained/walltime").unwrap()));

    assert!(scenario("sustained", &[], 0)[0].number("gpu_timing/sustained/walltime").unwrap() >= 3.0);
    assert_eq!(scenario("sustained", &["--sustained=0"], 0)[0].number("gpu_timing/sustained/walltime"), None);
    assert!(run(program!("misleading-cpu").arg("--sustained=-1"), 2).stderr.contains("not a number from 0"));
}

#[gpu_test]
fn cudas_settings_say_that_they_do_nothing_elsewhere(_: &Host) {
    let state = scenario("deferred", &["-a", "every=1", "--timer", "cupti", "--graph"], 0).remove(0);
    assert!(state.doubts("ignored-setting") && state.doubts("no-graph"), "{:?}", state.doubt_kinds());
}
