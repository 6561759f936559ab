//! A real OpenCL runtime whose timestamps are given the faults of other drivers. It needs Linux and a C compiler.
#![cfg_attr(not(target_os = "linux"), allow(unused))]

use std::process::Command;

use end_to_end::{program, run, states};
use gpu_timing::{OpenCl, Outcome, gpu_test};
use serde_json::Value;

const BY_COMMANDS: [&str; 2] = ["event", "busy"];
const BY_MARKS: [&str; 4] = ["nothing", "out-of-order", "timer", "span"];

/// The JSON that a program prints under a fault.
fn under(fault: &str, program: &mut Command, status: i32) -> Outcome<String> {
    let folder = tempfile::tempdir()?;
    let [source, library] = ["faulty.c", "faulty.so"].map(|name| folder.path().join(name));
    std::fs::write(&source, include_str!("faulty_opencl.c"))?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl", "-o"]);
    run(cc.args([&library, &source]), 0);
    let ended = run(program.env("OPENCL_DYLIB_PATH", library).env("FAULT", fault), status);
    // opencl3 goes on to the real loader if this one does not load.
    assert!(ended.stderr.contains("the faulty loader is in use"), "{}", ended.stderr);
    Ok(ended.stdout)
}

fn times(gpu: &OpenCl, fault: &str) -> Outcome<Value> {
    Ok(serde_json::from_str(&under(fault, program!("opencl-stopwatches").arg(gpu.info().index.to_string()), 0)?)?)
}

/// A busy machine can slow any one reading, and the faults are each wrong by forty times or more.
#[track_caller]
fn assert_right(times: &Value, way: &str) {
    let ratio = times[way].as_f64().zip(times["host"].as_f64()).map(|(time, host)| time / host);
    assert!(ratio.is_some_and(|ratio| (0.2..20.0).contains(&ratio)), "{way} in {times}");
}

#[track_caller]
fn assert_refused(times: &Value, way: &str, cause: &str) {
    assert!(times[way].as_str().is_some_and(|refusal| refusal.contains(cause)), "{way} in {times}");
}

#[cfg(target_os = "linux")]
#[gpu_test(axes = (fault = ["none", "apple", "early-markers", "fractional", "apple+early-markers"]))]
fn every_stopwatch_agrees_with_the_hosts_clock(gpu: &OpenCl, fault: &str) -> Outcome {
    let times = times(gpu, fault)?;
    BY_COMMANDS.iter().chain(&BY_MARKS).for_each(|way| assert_right(&times, way));
    let [least, read, most]: [f64; 3] = serde_json::from_value(times["pause"].clone())?;
    assert!((least * 0.995..most * 1.005).contains(&read), "{times}");
    for notes in ["notes", "notes-on-host"] {
        let notes: Vec<String> = serde_json::from_value(times[notes].clone())?;
        assert_eq!(notes.len(), usize::from(fault.contains("apple")), "{times}");
        assert!(notes.iter().all(|note| note.contains("multiplied by 41.")), "{times}");
    }
    Ok(())
}

#[cfg(target_os = "linux")]
#[gpu_test(axes = (fault = ["early-marks", "early-marks+quick-fills"]))]
fn where_no_mark_brackets_work_only_commands_are_timed(gpu: &OpenCl, fault: &str) -> Outcome {
    let mut program = program!("opencl-stopwatches");
    let times = serde_json::from_str(&under(fault, program.arg(gpu.info().index.to_string()).arg("uneven"), 0)?)?;
    BY_COMMANDS.iter().for_each(|way| assert_right(&times, way));
    // A CPU's load can make the witness refuse uneven work. The markers must never be the cause.
    match times["uneven"].is_string() {
        true => assert_refused(&times, "uneven", "a plain loop shows"),
        false => assert_right(&times, "uneven"),
    }
    BY_MARKS.iter().for_each(|way| assert_refused(&times, way, "do not bracket"));
    Ok(())
}

#[cfg(target_os = "linux")]
#[gpu_test]
fn a_driver_that_does_not_time_fills_is_checked_by_kernels(gpu: &OpenCl) -> Outcome {
    let times = times(gpu, "apple+untimed-fills")?;
    ["event", "busy", "nothing", "timer"].iter().for_each(|way| assert_right(&times, way));
    Ok(())
}

#[cfg(target_os = "linux")]
#[gpu_test]
fn an_unsteady_clock_times_nothing(gpu: &OpenCl) -> Outcome {
    let times = times(gpu, "unsteady")?;
    BY_COMMANDS.iter().chain(&BY_MARKS).for_each(|way| assert_refused(&times, way, "no steady rate"));
    Ok(())
}

#[cfg(target_os = "linux")]
#[gpu_test(axes = ((fault, tick_ns) = [("apple", 41.667), ("fractional", 52.083)]))]
fn a_benchmark_records_the_real_tick_and_notes_a_scaled_clock(gpu: &OpenCl, fault: &str, tick_ns: f64) -> Outcome {
    let flags = ["-d", &gpu.info().name, "--max-time", "0.05", "--json", "stdout", "-b", "forms", "-a", "how=event"];
    let state = states(&under(fault, program!("opencl-scenarios").args(flags), 0)?).remove(0);
    let found_ns = state.json["gpu_timing"]["timer"]["tick_s"].as_f64().unwrap() * 1e9;
    assert!((found_ns / tick_ns - 1.0).abs() < 0.01, "{found_ns}");
    assert_eq!(state.doubts("timestamps"), fault == "apple");
    Ok(())
}
