//! The `gpu-timing` command reads all that is in the files that the releases wrote.

use std::collections::HashMap;
use std::process::Command;

use serde_json::Value;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/files");
const RELEASES: [&str; 2] = ["release-d7dd21b", "release-82cc550"];

/// Every file of this kind that a release wrote. A result file has `benchmarks`, and a profile has `regions`.
fn files_with(key: &str) -> Vec<String> {
    let (mut paths, mut files) = (Vec::from(RELEASES.map(String::from)), Vec::new());
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(format!("{FOLDER}/{path}")) {
            Ok(entries) => paths.extend(entries.map(|it| format!("{path}/{}", it.unwrap().file_name().display()))),
            Err(_) => files.extend(released(&path).get(key).map(|_| path)),
        }
    }
    assert!(RELEASES.iter().all(|release| files.iter().any(|file| file.starts_with(release))), "{files:?}");
    files
}

fn released(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{FOLDER}/{name}")).unwrap()).unwrap()
}

#[track_caller]
fn stdout(arguments: &[&str]) -> Vec<u8> {
    let output = Command::new(env!("CARGO_BIN_EXE_gpu-timing")).args(arguments).current_dir(FOLDER).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn json(arguments: &[&str]) -> Value {
    serde_json::from_slice(&stdout(arguments)).unwrap()
}

fn reported(name: &str) -> Vec<HashMap<String, String>> {
    let csv = stdout(&["report", name, "--csv", "stdout"]);
    csv::Reader::from_reader(&csv[..]).deserialize().map(Result::unwrap).collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// nvbench's format has numbers in strings.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn is_near(one: f64, other: f64) -> bool {
    (one - other).abs() <= 1e-9 * one.abs()
}

/// The paths of what `old` has and `new` does not. Keys and summaries may be added.
fn lost(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match (old, new) {
        (Value::Object(old), _) => {
            old.iter().flat_map(|(key, old)| lost(old, &new[key], &format!("{path}/{key}"))).collect()
        }
        (Value::Array(old), Value::Array(new)) if path.ends_with("/summaries") => {
            let same = |old: &Value| new.iter().find(|new| new["tag"] == old["tag"]).unwrap_or(&Value::Null);
            old.iter().flat_map(|old| lost(old, same(old), &format!("{path}/{}", old["tag"]))).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            (0..old.len()).flat_map(|index| lost(&old[index], &new[index], &format!("{path}/{index}"))).collect()
        }
        _ if old == new || number(old).zip(number(new)).is_some_and(|(old, new)| is_near(old, new)) => Vec::new(),
        _ => vec![format!("{path}: {old} became {new}")],
    }
}

#[test]
fn a_result_file_is_written_again_with_nothing_lost() {
    for name in &files_with("benchmarks") {
        assert_eq!(lost(&released(name), &json(&["merge", name]), name), [""; 0]);
    }
}

#[test]
fn a_profile_is_written_again_with_nothing_lost() {
    for name in &files_with("regions") {
        let old = released(name);
        let read: gpu_timing::ProfileReport = serde_json::from_value(old.clone()).unwrap();
        assert_eq!(lost(&old, &serde_json::to_value(read).unwrap(), name), [""; 0]);
    }
}

#[test]
fn every_state_is_reported_and_compared() {
    for release in RELEASES {
        check_states(&format!("{release}/results.json"));
    }
}

fn check_states(name: &str) {
    let (file, rows) = (released(name), reported(name));
    let states: Vec<_> = list(&file["benchmarks"]).iter().flat_map(|benchmark| list(&benchmark["states"])).collect();
    let comparison = json(&["compare", name, name, "--json", "stdout"]);
    assert_eq!([states.len(), rows.len(), list(&comparison["states"]).len()], [3; 3]);
    for ((state, row), compared) in states.iter().zip(&rows).zip(list(&comparison["states"])) {
        let summary = |tag: &str| {
            number(&list(&state["summaries"]).iter().find(|summary| summary["tag"] == tag)?["data"][0]["value"])
        };
        let medians_s = [
            ("host", "Median (sec)", summary("nv/cpu_only/time/cpu/median")),
            ("cold", "Median (sec)", summary("nv/cold/time/gpu/median")),
            ("hot", "Batch Median (sec)", summary("nv/batch/time/gpu/median")),
        ];
        assert!(medians_s.iter().any(|(.., median_s)| median_s.is_some()), "{state}");
        for (kind, column, median_s) in medians_s {
            assert_eq!(compared["times"][kind]["old_s"].as_f64(), median_s, "{kind} of {compared}");
            assert!(median_s.is_none_or(|median_s| is_near(median_s, row[column].parse().unwrap())), "{row:?}");
        }
        assert_eq!(row["Samples"], list(&state["gpu_timing"]["samples"]).len().to_string());
    }
}

#[test]
fn every_region_is_reported_and_compared() {
    for release in RELEASES {
        check_regions(&format!("{release}/profile.json"));
    }
}

fn check_regions(name: &str) {
    let (file, rows) = (released(name), reported(name));
    let comparison = json(&["compare", name, name, "--json", "stdout"]);
    let (regions, compared) = (list(&file["regions"]), list(&comparison["states"]));
    assert_eq!([regions.len(), rows.len(), compared.len()], [14; 3]);
    for ((region, row), compared) in regions.iter().zip(&rows).zip(compared) {
        let path: Vec<_> = list(&region["path"]).iter().map(|name| name.as_str().unwrap()).collect();
        assert_eq!((&row["Region"], &row["Calls"]), (&path.join(" / "), &region["calls"].to_string()));
        for (key, column) in [
            ("span_total_ns", "Span (sec)"),
            ("span_self_ns", "Self (sec)"),
            ("span_median_ns", "Median (sec)"),
            ("span_p99_ns", "P99 (sec)"),
            ("busy_total_ns", "Busy (sec)"),
            ("host_total_ns", "Host (sec)"),
        ] {
            let seconds = |ns: f64| is_near(ns / 1e9, row[column].parse().unwrap());
            assert!(region[key].as_f64().map_or(row[column].is_empty(), seconds), "{key} of {region}: {row:?}");
        }
        let mean_s = compared["times"]["span"]["old_s"].as_f64().unwrap();
        assert!(is_near(region["span_mean_ns"].as_f64().unwrap() / 1e9, mean_s), "{compared}");
    }
}
