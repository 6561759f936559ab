//! The regions under a benchmark's state.

use end_to_end::{State, measure, program, run};
use gpu_timing::{Breakdown, Cuda, Host, OpenCl, gpu_test};

fn breakdown(state: &State) -> Breakdown {
    serde_json::from_value(state.json["gpu_timing"]["breakdown"].clone()).unwrap()
}

#[gpu_test]
fn regions_are_timed_in_a_pass_of_their_own_without_the_reset(_: &Host) {
    let states = measure(program!("region-scenarios").args(["-b", "on_host", "-b", "without_regions"]), 0);
    let (with, without): (Vec<_>, Vec<_>) = states.iter().partition(|state| state.benchmark == "on_host");
    assert!(with.len() == 2 && without[0].json["gpu_timing"].get("breakdown").is_none());
    for (state, repeats) in with.into_iter().zip([1, 3]) {
        let Breakdown { calls, regions, .. } = breakdown(state);
        let rows: Vec<_> = regions.iter().map(|row| (row.path.join("/"), row.timed_calls)).collect();
        assert_eq!(rows, [("all[true]".into(), calls), ("all[true]/busy[20]".into(), calls * repeats)]);
        assert!(regions[1].span_min_ns >= Some(20_000));
        let summaries = state.json["summaries"].as_array().unwrap();
        let column = summaries.iter().find(|summary| summary["name"] == "calls without regions").unwrap();
        let samples = state.json["gpu_timing"]["samples"].as_array().unwrap().len();
        assert!(column["data"][0]["value"].as_str().unwrap().parse::<usize>().unwrap() >= samples);
    }
    assert!(run(program!("region-scenarios").args(["-b", "on_host"]), 0).stdout.contains("busy[20]"));
}

#[gpu_test]
fn a_benchmark_has_the_regions_of_its_other_threads(_: &Host) {
    let states = measure(program!("region-scenarios").args(["-b", "on_another_thread", "--max-time", "0.05"]), 0);
    let Breakdown { calls, regions, .. } = breakdown(&states[0]);
    let rows: Vec<_> = regions.iter().map(|row| (row.path.join("/"), row.timed_calls)).collect();
    assert_eq!(rows, [("busy[5]".into(), calls)]);
}

#[gpu_test]
fn opencl_regions_have_spans_and_busy_times(_: &OpenCl) {
    let states = measure(program!("region-scenarios").args(["-b", "on_opencl", "-d", "opencl"]), 0);
    let Breakdown { calls, regions, .. } = breakdown(&states[0]);
    assert!(regions[0].timed_calls == calls && regions[0].device.starts_with("opencl:"));
    assert!(regions[0].busy_total_ns.is_some() && regions[0].busy_total_ns <= regions[0].span_total_ns);
}

#[gpu_test]
fn cuda_regions_add_nothing_to_the_states_time(_: &Cuda) {
    let states = measure(program!("region-scenarios").args(["-b", "on_cuda"]), 0);
    // The kernels spin by the device's clock, and two pairs of events would add 7 µs.
    assert!((70e-6..75e-6).contains(&states[0].cold_s()), "{}", states[0].cold_s());
    let regions = breakdown(&states[0]).regions;
    assert_eq!(regions.len(), 2);
    for (row, ns) in regions.iter().zip([20_000, 50_000]) {
        assert!(row.span_median_ns.unwrap().abs_diff(ns) < 2_500, "{row:?}");
    }
}

#[gpu_test]
fn traced_regions_have_their_kernels_and_none_of_the_flushes(_: &Cuda) {
    let arguments = ["-b", "on_cuda", "--timer", "cupti"];
    let Breakdown { calls, regions, .. } = breakdown(&measure(program!("region-scenarios").args(arguments), 0)[0]);
    assert_eq!(regions.len(), 2);
    for (row, ns) in regions.iter().zip([20_000, 50_000]) {
        let kernels: Vec<_> = row.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.launches)).collect();
        assert_eq!((kernels, row.timed_calls), (vec![("spin", calls)], calls));
        assert!((row.busy_total_ns.unwrap() / calls).abs_diff(ns) < 2_500, "{row:?}");
    }
    assert_eq!(run(program!("region-scenarios").args(arguments), 0).stdout.matches("· spin").count(), 2);
}
