//! The measurement method on a real OpenCL device.

use end_to_end::{State, measure, program, run, states};
use gpu_timing::{OpenCl, gpu_test};

fn scenario(gpu: &OpenCl, name: &str, flags: &[&str], status: i32) -> Vec<State> {
    let mut command = program!("opencl-scenarios");
    let mut states =
        measure(command.args(["-d", &gpu.info().name, "--max-time", "0.05", "-b", name]).args(flags), status);
    // A machine may have two devices of one name.
    let first = states[0].json["device"].clone();
    states.retain(|state| state.json["device"] == first);
    states
}

#[gpu_test]
fn each_form_of_work_is_timed_and_says_how(gpu: &OpenCl) {
    for state in scenario(gpu, "forms", &[], 0) {
        let has_no_event = ["how=markers", "how=finish"].contains(&state.point());
        assert!(state.cold_s() > 0.0);
        assert_eq!(state.doubts("markers"), has_no_event, "{}", state.point());
        match state.point() {
            "how=finish" => assert!(state.doubts("includes-host-time") && !state.has_hot_time()),
            "how=event" | "how=raw-event" => assert!(!state.doubts("includes-host-time")),
            "how=slow-host" => assert!(
                state.cold_s() < 0.1 || state.doubts("includes-host-time"),
                "the host's sleep is hidden in the time"
            ),
            _ => {}
        }
    }
}

#[gpu_test(axes = (cache = ["clean", "dirty", "warm"]))]
fn each_cache_mode_measures(gpu: &OpenCl, cache: &str) {
    assert!(scenario(gpu, "forms", &["-a", "how=event", "--cache", cache], 0)[0].cold_s() > 0.0);
}

#[gpu_test]
fn the_users_own_queue_is_timed_or_refused_with_the_cause(gpu: &OpenCl) {
    let [own, raw, out_of_order, unprofiled, forgotten] = &scenario(gpu, "queues", &[], 1)[..] else {
        panic!("a state is missing")
    };
    assert!([own, raw, out_of_order].iter().all(|state| state.cold_s() > 0.0));
    unprofiled.assert_failed("CL_QUEUE_PROFILING_ENABLE");
    forgotten.assert_failed("another queue");
}

#[gpu_test]
fn a_failure_costs_one_state(gpu: &OpenCl) {
    let [error, panic, syntax, memory, fine] = &scenario(gpu, "broken", &[], 1)[..] else {
        panic!("a state is missing")
    };
    error.assert_failed("the fourth call failed");
    panic.assert_failed("the fourth call panicked");
    syntax.assert_failed("undeclared_name");
    memory.assert_failed("too little memory");
    assert!(fine.cold_s() > 0.0);
}

#[gpu_test]
fn functions_that_share_a_name_keep_their_own_settings(_: &OpenCl) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    // The second run reads the file, and writes it again.
    for _ in 0..2 {
        run(program!("opencl-scenarios").args(["-b", "shared", "--resume", "--json"]).arg(&path), 0);
        let states = states(&std::fs::read_to_string(&path).unwrap());
        for (backend, timeout) in [("opencl", 11.0), ("host", 12.0)] {
            let state = states.iter().find(|state| state.json["gpu_timing"]["backend"] == backend).unwrap();
            assert_eq!(state.json["timeout"], timeout);
        }
    }
}

#[gpu_test]
fn a_loader_with_no_platform_says_what_to_install(_: &OpenCl) {
    let empty = tempfile::tempdir().unwrap();
    let mut command = program!("opencl-scenarios");
    let stderr = run(command.env("OCL_ICD_VENDORS", empty.path()).env_remove("OCL_ICD_FILENAMES"), 2).stderr;
    assert!(stderr.contains("no OpenCL platform is installed: install"), "{stderr}");
}
