//! `--baseline` finds and reads a baseline that each release saved.

use end_to_end::{Ended, program, states};
use serde_json::Value;

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../gpu-timing/tests/files");
/// Each release's home, and the folder in which it kept the program's baseline.
const RELEASES: [[&str; 2]; 2] =
    [["release-d7dd21b", "region_scenarios"], ["release-82cc550", "end-to-end/region_scenarios"]];

/// Each state's benchmark and median.
fn saved([home, folder]: [&str; 2], file: &str) -> Vec<(String, f64)> {
    let text = std::fs::read_to_string(format!("{FILES}/{home}/baselines/main/{folder}/{file}")).unwrap();
    let median_s = |state: &end_to_end::State| state.number("nv/cpu_only/time/cpu/median").unwrap();
    states(&text).iter().map(|state| (state.benchmark.clone(), median_s(state))).collect()
}

/// Each compared state's benchmark, and its time on the old side.
fn compared([home, _]: [&str; 2], benchmarks: &[&str]) -> Vec<(String, f64)> {
    let mut command = program!("region-scenarios");
    command
        .env("GPU_TIMING_HOME", format!("{FILES}/{home}"))
        .args("--max-time 0.02 --baseline main --comparison-json stdout".split(' '));
    let ended = Ended::from(command.args(benchmarks.iter().flat_map(|name| ["-b", name])).output().unwrap());
    // Whether this machine is slower than the one that saved it is no matter.
    assert!(matches!(ended.status, Some(0 | 1)), "{}", ended.stderr);
    let comparison: Value = serde_json::from_str(&ended.stdout).unwrap();
    let old = |row: &Value| {
        let old_s = row["times"]["host"]["old_s"].as_f64().unwrap_or_else(|| panic!("not compared: {row}"));
        (row["benchmark"].as_str().unwrap().into(), old_s)
    };
    comparison["states"].as_array().unwrap().iter().map(old).collect()
}

#[test]
fn every_saved_state_is_compared_with_its_saved_time() {
    for release in RELEASES {
        let all = [saved(release, "on_host-66a12e87.json"), saved(release, "without_regions-f03d89b1.json")].concat();
        assert_eq!(all.len(), 3);
        assert_eq!(compared(release, &["on_host", "without_regions"]), all);
    }
}

/// A file that was not known for its benchmark's would be read too, and its states would count as removed.
#[test]
fn a_selection_leaves_the_other_benchmarks_file_out() {
    for release in RELEASES {
        assert_eq!(compared(release, &["on_host"]), saved(release, "on_host-66a12e87.json"));
    }
}

#[test]
fn saving_part_of_it_copies_the_whole_benchmark_and_leaves_the_file_that_other_packages_may_share() {
    let (home, file) = (tempfile::tempdir().unwrap(), "on_host-66a12e87.json");
    let [released, own] =
        ["region_scenarios", "end-to-end/region_scenarios"].map(|it| home.path().join("baselines/main").join(it));
    std::fs::create_dir_all(&released).unwrap();
    std::fs::copy(format!("{FILES}/release-d7dd21b/baselines/main/region_scenarios/{file}"), released.join(file))
        .unwrap();
    let before = gpu_timing::Run::load(released.join(file)).unwrap();
    let (first, last) = (before.states().next().unwrap(), before.states().last().unwrap());
    let narrowed = first.id().axes().map(|(axis, value)| format!("--axis={axis}={value}")).collect::<Vec<_>>();

    let mut command = program!("region-scenarios");
    command.env("GPU_TIMING_HOME", home.path()).args("--max-time 0.02 --save-baseline main --repeats 1".split(' '));
    end_to_end::run(command.args(["--devices", "host", "-b", "on_host"]).args(narrowed), 0);
    let after = gpu_timing::Run::load(own.join(file)).unwrap();
    assert!(after.states().any(|state| state.id() == last.id() && state.measurement() == last.measurement()));
    assert_eq!(gpu_timing::Run::load(released.join(file)).unwrap(), before);
}
