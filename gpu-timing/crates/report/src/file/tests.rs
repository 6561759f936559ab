use std::path::{Path, PathBuf};

use base::{ProfileReport, make};
use results::{AxisKind, Measurement, Status, Value};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::*;
use crate::{Run, State};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/files").join(name)
}

fn json_of(name: &str) -> Json {
    serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap()
}

fn load_bytes(bytes: impl AsRef<[u8]>) -> base::Result<Contents> {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("saved.json"), bytes).unwrap();
    load(&folder.path().join("saved.json"))
}

fn run_of(json: &Json) -> Run {
    let Contents::Run(run) = load_bytes(json.to_string()).unwrap() else { panic!("it is a profile") };
    *run
}

fn first(run: &Run) -> &Measurement {
    run.all_states().next().unwrap().report.measurement().unwrap()
}

fn summaries(json: &mut Json) -> &mut Vec<Json> {
    json["benchmarks"][0]["states"][0]["summaries"].as_array_mut().unwrap()
}

fn value<'a>(json: &'a mut Json, tag: &str) -> &'a mut Json {
    &mut summaries(json).iter_mut().find(|summary| summary["tag"] == tag).unwrap()["data"][0]["value"]
}

/// Changes every value in `json`, innermost first.
fn each(json: &mut Json, change: &impl Fn(&mut Json)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| each(item, change)),
        Json::Object(fields) => fields.values_mut().for_each(|field| each(field, change)),
        _ => {}
    }
    change(json);
}

#[test]
fn a_file_of_every_version_opens() {
    for version in 1..=FORMAT_VERSION {
        let run = read(&fixture(&format!("results-v{version}.json"))).unwrap();
        let count = |status| run.all_states().filter(|state| state.report.status.name() == status).count();
        assert_eq!(["measured", "skipped", "failed"].map(count), [9, 1, 1]);
        let (state, times) = (run.all_states().next().unwrap(), first(&run));
        assert_eq!((&*State::label(&state.point), &*run.devices[0].info.name), ("bytes=2^28", "NVIDIA H200"));
        assert!((times.cold.median_s - 123.2e-6).abs() < 0.05e-6 && times.cold.interval.is_some());
        assert!(times.cold.samples_s.len() == 96 && times.hot.is_some() && times.graph.is_some());
    }
    for version in 1..=ProfileReport::FORMAT_VERSION {
        let Contents::Profile(profile) = load(&fixture(&format!("profile-v{version}.json"))).unwrap() else { panic!() };
        let row = &profile.regions[3];
        assert_eq!((&*row.path.join("/"), row.calls, row.span_total_ns), ("step/forces/prune", 10, Some(800_000)));
    }
}

#[test]
fn a_run_survives_writing_and_reading() {
    let mut run = read(&fixture("results-v1.json")).unwrap();
    run.benchmarks[0].name = "\"é\"\n<語>".into();
    run.benchmarks[0].states[0].report.columns =
        vec![("big".into(), u64::MAX.into()), ("a/b".into(), 0.1.into()), ("Noise".into(), "12".into())];
    run.benchmarks[1].axes[0].kind = AxisKind::Float;
    run.benchmarks[1].axes[0].values = vec![Value::Float(1e-300)];
    for at in run.benchmarks[1].states.iter_mut().flat_map(|state| &mut state.point) {
        (at.kind, at.value) = (AxisKind::Float, Value::Float(1e-300));
    }
    let Contents::Profile(profile) = load(&fixture("profile-v1.json")).unwrap() else { panic!() };
    let Status::Measured(times) = &mut run.benchmarks[0].states[0].report.status else { panic!() };
    times.breakdown = Some(make!(base::Breakdown { calls: 100, regions: profile.regions, notes: Vec::new() }));
    // A skip whose reason reads like nvbench's mark of a failure.
    run.benchmarks[1].states[0].report.status = Status::Skipped("Unexpected error: none".into());
    let mut bytes = Vec::new();
    write(&run, None, &mut bytes).unwrap();
    assert_eq!(run_of(&serde_json::from_slice(&bytes).unwrap()), run);
}

#[test]
fn our_sample_files_bring_back_the_clocks() {
    let (folder, mut run) = (TempDir::new().unwrap(), read(&fixture("results-v1.json")).unwrap());
    let Status::Measured(times) = &mut run.benchmarks[0].states[0].report.status else { panic!() };
    times.cold.sample_clocks_hz = vec![1.98e9; 96];
    let path = folder.path().join("run.json");
    let mut files = SampleFiles::beside(&path);
    files.update(&run).unwrap();
    write(&run, Some(&files), &mut std::fs::File::create(&path).unwrap()).unwrap();
    assert_eq!(read(&path).unwrap(), run);
}

#[test]
fn a_state_that_is_measured_again_points_at_its_new_samples() {
    let (folder, mut run) = (TempDir::new().unwrap(), read(&fixture("results-v1.json")).unwrap());
    let mut files = SampleFiles::beside(&folder.path().join("run.json"));
    files.update(&run).unwrap();
    run.benchmarks[0].states[0].report = run.benchmarks[0].states[2].report.clone();
    files.update(&run).unwrap();
    let mut bytes = Vec::new();
    write(&run, Some(&files), &mut bytes).unwrap();
    let mut json = serde_json::from_slice(&bytes).unwrap();
    let name = value(&mut json, "nv/json/bin:nv/cold/sample_times").as_str().unwrap();
    let expected: Vec<_> = first(&run).cold.samples_s.iter().flat_map(|&time| (time as f32).to_le_bytes()).collect();
    assert!(std::fs::read(folder.path().join(name)).unwrap() == expected);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for name in ["results-v1.json", "profile-v1.json", "nvbench.json"] {
        let json = json_of(name);
        let text = format!("\u{feff}{json:#}\n").replace('\n', "\r\n");
        let [mut nulls, mut extended] = [json.clone(), json.clone()];
        each(&mut nulls, &|value| {
            if *value == json!([]) {
                *value = Json::Null;
            }
        });
        each(&mut extended, &|value| {
            // The other objects are maps, whose keys are data.
            let keys =
                ["name", "tag", "meta", "status", "format_version", "path", "method", "low_s", "kind", "samples"];
            if keys.iter().any(|key| value.get(key).is_some()) {
                value["from_a_later_release"] = json!({ "list": [1, "two"] });
            }
        });
        let saved: [Vec<u8>; 5] = [
            text.clone().into(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            nulls.to_string().into(),
            extended.to_string().into(),
        ];
        let clean = format!("{:?}", load_bytes(json.to_string()).unwrap());
        for (index, bytes) in saved.iter().enumerate() {
            assert!(format!("{:?}", load_bytes(bytes).unwrap()) == clean, "{name}, form {index}");
        }
    }
}

#[test]
fn bad_files_are_refused_by_name_and_cause() {
    const COUNT: &str = "/benchmarks/0/states/0/summaries/0/data/0";
    let edited = |name, pointer: &str, value| {
        let mut json = json_of(name);
        *json.pointer_mut(pointer).unwrap() = value;
        json.to_string()
    };
    let whole = json_of("results-v1.json").to_string();
    let mut newer = json_of("results-v1.json");
    (newer["meta"]["gpu_timing"]["format_version"], newer["benchmarks"]) = (json!(2), json!("laid out anew"));
    for (text, cause) in [
        (String::new(), "is empty"),
        (whole[..whole.len() / 2].to_owned(), "is cut short"),
        (whole[..whole.len() - 1].to_owned(), "is cut short"),
        (format!("Compiling benchmarks\n{whole}"), "is not JSON"),
        (whole.repeat(2), "is not JSON"),
        (r#"{"context": {}, "benchmarks": [{"name": "BM_copy", "real_time": 3.1}]}"#.into(), "another tool"),
        (r#"{"regions": ["eu-west-1"]}"#.into(), "another tool"),
        ("[1, 2, 3, 4, 5, 6]".into(), "another tool"),
        ("7".into(), "another tool"),
        (newer.to_string(), "format_version 2, and this release reads up to 1: update"),
        (edited("profile-v1.json", "/format_version", json!(9)), "format_version 9"),
        (edited("profile-v1.json", "/regions/1/path", json!([])), "region 1 has no path"),
        (edited("profile-v1.json", "/regions/2/calls", json!("n/a")), "region 2: invalid type"),
        (edited("results-v1.json", "/benchmarks/0/states/0/gpu_timing/samples/3", json!("n/a")), "the samples or"),
        (edited("nvbench.json", &format!("{COUNT}/value"), json!("1,5")), "`nv/cold/sample_size` of `Device=0"),
        (edited("nvbench.json", &format!("{COUNT}/name"), json!("Value")), "has no number as its `value`"),
        (edited("results-v1.json", "/benchmarks/0/states", json!(3)), "is damaged"),
        (edited("results-v1.json", "/benchmarks/0/states/0/device", json!(8)), "device 8 is not in `devices`"),
    ] {
        let message = load_bytes(text).unwrap_err().to_string();
        assert!(message.contains("saved.json") && message.contains(cause), "{cause}: {message}");
    }
    assert!(read(&fixture("profile-v1.json")).unwrap_err().to_string().contains("is a region profile"));
    assert!(read(&fixture("")).unwrap_err().to_string().contains("is a folder"));
    assert!(read(&fixture("absent.json")).unwrap_err().to_string().contains("absent.json cannot be read"));
}

#[test]
fn a_file_over_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(load(file.path()).unwrap_err().to_string().contains("over the limit of 4 GiB"));
}

#[test]
fn nvbench_files_open_with_their_samples() {
    let run = read(&fixture("nvbench.json")).unwrap();
    let cold = &first(&run).cold;
    let median: f64 = value(&mut json_of("nvbench.json"), "nv/cold/time/gpu/median").as_str().unwrap().parse().unwrap();
    assert_eq!((cold.median_s, cold.samples_s.len(), cold.sample_clocks_hz.len()), (median, 382, 382));
    assert!(run.meta.is_none() && first(&run).hot.is_some() && run.devices[0].info.peak_bytes_per_second.is_some());
    assert!(run.all_states().all(|state| state.report.columns.is_empty()));

    let mut without_samples = first(&run).clone();
    (without_samples.cold.samples_s, without_samples.cold.sample_clocks_hz) = Default::default();
    assert_eq!(*first(&run_of(&json_of("nvbench.json"))), without_samples);
}

#[test]
fn nvbench_files_of_2022_have_the_mean_for_the_median() {
    let mut json = json_of("nvbench.json");
    let kept = ["/sample_size", "/walltime", "/mean", "/stdev/relative"];
    let is_old = |tag: &str| kept.iter().any(|ending| tag.ends_with(ending)) && !tag.contains("clock");
    summaries(&mut json).retain(|summary| is_old(summary["tag"].as_str().unwrap()));
    *value(&mut json, "nv/cold/time/gpu/mean") = json!(2e-5);
    *value(&mut json, "nv/cold/time/gpu/stdev/relative") = json!("0.25");
    let run = run_of(&json);
    let Measurement { cold, clock_hz, .. } = first(&run);
    assert_eq!((cold.median_s, cold.stdev_s, cold.spread, *clock_hz), (2e-5, Some(5e-6), None, None));

    *value(&mut json, "nv/cold/time/gpu/stdev/relative") = json!("inf");
    let run = run_of(&json);
    assert_eq!((first(&run).cold.median_s, first(&run).cold.stdev_s), (2e-5, None));
}

#[test]
fn nvbench_failures_host_states_and_columns_are_told_apart() {
    let mut json = json_of("nvbench.json");
    for summary in summaries(&mut json) {
        summary["tag"] = summary["tag"].as_str().unwrap().replace("nv/cold", "nv/cpu_only").into();
    }
    let data = json!([{ "name": "value", "type": "int64", "value": "64" }]);
    summaries(&mut json).push(json!({ "tag": "nv/element_count/Rows", "name": "Rows", "data": data }));
    json["benchmarks"][0]["states"][0]["device"] = json!(-1_163_005_939);
    json["benchmarks"][1]["states"][0] = json!({
        "name": "", "device": 0, "axis_values": null, "summaries": null,
        "is_skipped": true, "skip_reason": "Unexpected error: out of memory",
    });
    let run = run_of(&json);
    let [on_host, failed] = Vec::from_iter(run.all_states())[..] else { panic!() };
    assert!(first(&run).on_host && run.device(on_host.device).unwrap().info.backend == "host");
    assert_eq!(on_host.report.columns, [("Rows".to_owned(), Value::Int(64))]);
    assert_eq!(failed.report.status, Status::Failed("out of memory".into()));

    (json["benchmarks"][1]["devices"], json["benchmarks"][1]["states"][0]["device"]) = (Json::Null, json!(32_767));
    assert!(run_of(&json).all_states().all(|state| state.backend == "host" && state.device == on_host.device));
}

/// A result's folder, `run`, with the first state's samples both inside it and outside it.
struct Layout(TempDir);

impl Layout {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        for path in ["outside/0.bin", "run/inside/0.bin"].map(|path| root.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::copy(fixture("nvbench.json-bin/1.bin"), path).unwrap();
        }
        Self(root)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn samples_from(&self, name: &str) -> usize {
        let mut json = json_of("nvbench.json");
        *value(&mut json, "nv/json/bin:nv/cold/sample_times") = name.into();
        std::fs::write(self.path("run/run.json"), json.to_string()).unwrap();
        first(&read(self.path("run/run.json").as_ref()).unwrap()).cold.samples_s.len()
    }
}

#[test]
fn sample_files_come_only_from_the_results_folder() {
    let layout = Layout::new();
    for name in ["inside/0.bin", "./inside/0.bin", r"inside\0.bin", "/where/it/ran/inside/0.bin"] {
        assert_eq!(layout.samples_from(name), 382, "{name}");
    }
    for name in [
        "../outside/0.bin",
        r"..\outside\0.bin",
        "inside/../../outside/0.bin",
        &layout.path("outside/0.bin"),
        "inside",
        "",
    ] {
        assert_eq!(layout.samples_from(name), 0, "{name}");
    }
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(layout.path("outside"), layout.path("run/folder")).unwrap();
        std::os::unix::fs::symlink(layout.path("outside/0.bin"), layout.path("run/file")).unwrap();
        assert_eq!(["folder/0.bin", "file"].map(|name| layout.samples_from(name)), [0, 0]);
    }
}

#[test]
fn samples_of_another_run_are_left_out() {
    let layout = Layout::new();
    for bytes in [1e-5f32.to_le_bytes().repeat(382), f32::NAN.to_le_bytes().repeat(382), vec![0; 7]] {
        std::fs::write(layout.path("run/inside/0.bin"), bytes).unwrap();
        assert_eq!(layout.samples_from("inside/0.bin"), 0);
    }
}

#[test]
fn the_loops_the_timer_and_the_standing_survive_writing_and_reading() {
    use results::{Rank, Standing};
    let mut run = read(&fixture("results-v1.json")).unwrap();
    let report = &mut run.benchmarks[0].states[0].report;
    report.standing =
        Some(Standing { rank: Rank::Tie, relative_to: "n=1".into(), ratio: Some(0.5), interval: Some([0.25, 0.75]) });
    let Status::Measured(it) = &mut report.status else { panic!() };
    let by_mean = make!(results::Times { by_mean: true, mean_interval: it.cold.interval, ..it.cold.clone() });
    (it.plain_loop, it.sustained, it.sustained_watts) = (Some(by_mean.clone()), Some(by_mean.clone()), Some(700.0));
    (it.cold, it.timer) = (by_mean, Some(base::TimerModel { tick_s: 1e-6, ..Default::default() }));
    let mut bytes = Vec::new();
    write(&run, None, &mut bytes).unwrap();
    assert_eq!(run_of(&serde_json::from_slice(&bytes).unwrap()), run);
}
