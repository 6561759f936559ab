//! What an attached profiler is told. The stand-in plays it, and prints each range with those around it.
#![cfg(target_os = "linux")]

use std::process::Command;

use end_to_end::{program, run};

fn ranges(command: &mut Command) -> Vec<String> {
    let tool = std::env::current_exe().unwrap().with_file_name("libstand_in_cuda.so");
    let printed = run(command.env("NVTX_INJECTION64_PATH", tool), 0).stderr;
    printed.lines().filter_map(|line| line.strip_prefix("range ")).map(String::from).collect()
}

#[test]
fn regions_are_ranges_with_or_without_a_profile() {
    let expected =
        ["a[x\\0]", "a[x\\0]/b", "b", "b/c", "task", "task/held", "between", "task", "task/held", "task/held/after"];
    for profile in ["off", "on"] {
        assert_eq!(ranges(program!("ranged-program").env("GPU_TIMING", profile)), expected);
    }
}

#[test]
fn a_benchmarks_states_are_ranges() {
    let ranges = ranges(program!("region-scenarios").args(["-b", "on_host", "-a", "repeats=3", "--profile"]));
    assert_eq!(ranges[..2], ["on_host", "on_host/repeats=3"]);
    assert!(ranges.contains(&"on_host/repeats=3/all[true]/busy[20]".into()), "{ranges:?}");
}

#[test]
fn a_tool_that_does_not_load_is_no_error() {
    let ended = run(program!("ranged-program").env("GPU_TIMING", "off").env("NVTX_INJECTION64_PATH", "missing.so"), 0);
    assert_eq!(ended.stderr, "");
}
