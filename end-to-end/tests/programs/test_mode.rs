//! Test mode, under `harness = false` and in an ordinary test module.

use std::process::Command;

use end_to_end::{Ended, program, run};

/// With no CUDA or OpenCL device, whatever the machine has.
fn without_devices(mut command: Command) -> Command {
    command.env("CUDA_VISIBLE_DEVICES", "").env("OCL_ICD_VENDORS", "/nonexistent").env_remove("OCL_ICD_FILENAMES");
    command
}

fn scenarios() -> Command {
    without_devices(program!("verdicts"))
}

#[track_caller]
fn line<'a>(ended: &'a Ended, start: &str) -> &'a str {
    ended.stdout.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no {start}: {ended:#?}"))
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in:\n{text}"));
}

#[test]
fn a_crash_hang_error_or_panic_fails_one_case_and_the_rest_run() {
    let ended = run(&mut scenarios(), 1);
    assert_holds(
        &ended.stdout,
        &["3 passed; 4 failed; 4 ignored", "crashed (", "hung", "at n=2: two is", "out of cheese"],
    );
    assert_holds(line(&ended, "test lacks/host0"), &["ignored (the device lacks svm-atomics)"]);
    assert_holds(line(&ended, "test on_opencl/opencl "), &["ignored (no OpenCL"]);
    assert_holds(line(&ended, "test on_cuda/cuda "), &["ignored (", "NVIDIA"]);
    assert_holds(line(&ended, "test visits(benchmark)/host0"), &["1 of 2 points skipped: too big", "ok"]);
    assert_holds(line(&ended, "test sleeps/host0"), &["s on ", "... ok"]);
    assert!(!ended.stdout.contains('\x1b') && !ended.stdout.contains("| Test"));
    let visits: Vec<_> = ended.stderr.lines().filter_map(|line| line.strip_prefix("visited ")).collect();
    assert_eq!(visits, ["1x1", "1x2", "2x1", "2x2"]);
}

#[test]
fn a_flag_for_measuring_is_refused_with_the_way_to_measure() {
    assert_holds(&run(scenarios().args(["--json", "stdout"]), 2).stderr, &["'--json'", "`--bench` measures"]);
}

#[test]
fn the_flags_that_failures_name_are_taken() {
    assert_holds(&run(scenarios().args(["sleeps", "--no-isolate", "--no-capture"]), 0).stdout, &["1 passed"]);
    assert_holds(&run(scenarios().args(["hangs", "--hang-timeout", "0.7"]), 1).stdout, &["no progress in 0.7 s"]);
    assert_holds(&run(scenarios().args(["--hang-timeout", "-1"]), 2).stderr, &["--hang-timeout: `-1` is not"]);
}

#[test]
fn several_filters_are_taken_as_libtest_takes_them() {
    assert_holds(
        &run(scenarios().args(["visits", "lacks", "--skip", "bench"]), 0).stdout,
        &["1 passed; 0 failed; 1 ign"],
    );
    assert_holds(&run(scenarios().args(["--exact", "visits/host0", "errs"]), 0).stdout, &["running 1 test\n"]);
}

#[test]
fn what_is_required_fails_when_it_is_missing() {
    for (required, case, status) in [
        ("opencl", "on_opencl", 1),
        (" OpenCL , fp64,", "on_opencl", 1),
        ("opencl", "on_cuda", 0),
        ("cuda", "on_cuda", 1),
        ("svm-atomics", "lacks", 1),
        ("SvmAtomics", "lacks", 1),
        ("host,fp64", "lacks", 0),
        ("", "lacks", 0),
    ] {
        let stdout = run(scenarios().env("GPU_TIMING_REQUIRE", required).arg(case), status).stdout;
        assert_holds(&stdout, &[if status == 0 { "1 ignored" } else { "GPU_TIMING_REQUIRE makes this a failure" }]);
    }
    assert_holds(&run(scenarios().env("GPU_TIMING_REQUIRE", "opncl"), 2).stderr, &["did you mean `opencl`?"]);
    assert_holds(&run(scenarios().args(["lacks", "--include-ignored"]), 1).stdout, &["lacks svm-atomics"]);
}

#[test]
fn devices_are_chosen_by_the_variable_or_the_flag() {
    let with =
        |devices, flags: &[&str], status| run(scenarios().env("GPU_TIMING_DEVICES", devices).args(flags), status);
    assert_holds(&with("host", &["on_cuda"], 0).stdout, &["GPU_TIMING_DEVICES has no cuda device"]);
    assert_holds(&with("hots", &[], 2).stderr, &["GPU_TIMING_DEVICES: no device matches `hots`", "`host`"]);
    assert_holds(&with("opencl", &[], 2).stderr, &["there is no opencl device"]);
    assert_holds(&with("hots", &["-d", "host", "visits/"], 0).stdout, &["1 passed"]);
}

/// nextest makes these two lists, and then runs each case that only the first has.
#[test]
fn nextest_learns_from_the_lists_what_is_ignored_or_deviates() {
    let nextest = |flags: &[&str]| run(scenarios().env("NEXTEST", "1").args(flags), 0).stdout;
    let ignored = nextest(&["--list", "--format", "terse", "--ignored"]);
    assert_eq!(ignored, "lacks/host0: test\non_cuda/cuda: test\non_opencl/opencl: test\n");
    let (all, name) = (nextest(&["--list", "--format", "terse"]), "[known deviation] driver::deviates/host0");
    assert!(
        all.lines().count() == 11 && all.lines().all(|line| line.ends_with(": test")) && all.contains(name),
        "{all}"
    );
    assert_holds(&nextest(&["--exact", name, "--nocapture"]), &["running 1 test\n", "it cannot add"]);
}

#[test]
fn a_known_deviation_excuses_only_its_own_failure_and_only_while_it_lasts() {
    let deviates = |at, status| run(scenarios().env("FAILS_AT", at).arg("deviates"), status).stdout;
    assert_holds(&deviates("1", 0), &["ignored (known deviation: it cannot add)", "0 passed"]);
    assert_holds(&deviates("1,2", 1), &["at n=2: wrong sum"]);
    assert_holds(&deviates("none", 1), &["no longer fails", "verdicts.rs:"]);
    assert_holds(&run(&mut program!("misspelt-deviation"), 2).stderr, &["did you mean `addition`?"]);
}

#[test]
fn the_matrix_has_each_verdict_with_its_note() {
    let ended = run(scenarios().args(["--matrix", "visits/", "errs", "lacks", "on_opencl", "deviates"]), 1);
    let cells = |start| line(&ended, start).split('|').map(str::trim).skip(2).take(2).collect::<Vec<_>>();
    assert_eq!(cells("| Test"), ["host0", "opencl"]);
    assert!(cells("| visits")[0].starts_with("ok, "));
    assert_eq!(cells("| errs"), ["FAILED (1)", ""]);
    assert_eq!(cells("| lacks"), ["ignored (2)", ""]);
    assert_eq!(cells("| on_opencl"), ["", "ignored (3)"]);
    assert_eq!(cells("| driver::deviates"), ["known deviation (4)", ""]);
    assert_holds(line(&ended, "1. "), &[r"two is \| \\u{1b}\[31m&lt;b&gt;wrong"]);
    assert_holds(line(&ended, "| host0"), &[std::env::consts::OS]);
}

/// These run under libtest with the rest, and again as subjects of the tests below.
mod ordinary {
    use gpu_timing::{Host, OpenCl, gpu_test};

    #[gpu_test(axes = (n = ["1", "2"]))]
    fn on_host(_: &Host, n: &str) {
        assert_ne!(std::env::var("FAILS_AT").as_deref(), Ok(n));
    }

    #[gpu_test]
    fn on_opencl(gpu: &OpenCl) {
        assert_eq!(gpu.context().num_devices(), 1);
    }
}

fn ordinary(name: &str) -> Command {
    let mut command = without_devices(end_to_end::command(std::env::current_exe().unwrap().to_str().unwrap()));
    command.args(["--exact", &format!("test_mode::ordinary::{name}")]);
    command
}

#[test]
fn an_ordinary_module_runs_every_point_and_shows_the_time() {
    assert_holds(
        &run(ordinary("on_host").arg("--show-output"), 0).stdout,
        &["ordinary::on_host/host0 took ", "1 passed"],
    );
    assert_holds(&run(ordinary("on_host").env("FAILS_AT", "2"), 101).stdout, &["at n=2: panicked"]);
}

#[test]
fn an_ordinary_module_says_why_it_skipped_even_when_output_is_captured() {
    assert_holds(
        &run(&mut ordinary("on_opencl"), 0).stderr,
        &["SKIPPED test_mode::ordinary::on_opencl/opencl: no OpenCL"],
    );
    assert_holds(&run(ordinary("on_opencl").env("GPU_TIMING_REQUIRE", "opencl"), 101).stdout, &["no OpenCL"]);
}
