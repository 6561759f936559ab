//! `gpu-timing compare`, as a user runs it, on real reruns.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

fn rerun(name: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/reruns/{name}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// The file with one state's times that start with `tag` scaled, and that state's cold median.
fn scaled(mut file: Value, [benchmark, state]: [usize; 2], tag: &str, factor: f64) -> (Value, f64) {
    let mut median_s = 0.0;
    for summary in file["benchmarks"][benchmark]["states"][state]["summaries"].as_array_mut().unwrap() {
        let own = summary["tag"].as_str().unwrap().to_owned();
        if own.starts_with(tag) && !own.ends_with("relative") {
            let time: f64 = summary["data"][0]["value"].as_str().unwrap().parse().unwrap();
            summary["data"][0]["value"] = (time * factor).to_string().into();
            median_s = if own.ends_with("/median") { time } else { median_s };
        }
    }
    (file, median_s)
}

fn profile(step_ns: u64) -> Value {
    json!({"format_version": 1, "regions": [
        {"path": ["step"], "device": "cuda:0", "calls": 100, "timed_calls": 100, "span_total_ns": 100 * step_ns},
    ]})
}

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &Value)]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, file) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, file.to_string()).unwrap();
        }
        Self(folder)
    }

    /// Checks the exit status, and returns stdout and then stderr.
    #[track_caller]
    fn compare(&self, arguments: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-timing"));
        command.arg("compare").args(arguments.split_whitespace()).env_remove("CLICOLOR_FORCE").current_dir(&self.0);
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}\n{text}");
        text
    }
}

#[test]
fn reruns_pass_and_five_percent_in_any_state_from_10_us_is_found() {
    // The shortest states are under the floor, where no change of 2 % could be seen in one process a side.
    for (tool, under_floor) in [("nvbench", 4), ("ours", 5)] {
        let (old, new) = (rerun(&format!("{tool}-a")), rerun(&format!("{tool}-b")));
        let text = Folder::with(&[("a", &old), ("b", &new)]).compare("a b", 0);
        let tally = format!("0 slower, 0 faster, 0 unsure, {under_floor} under floor, {} same.\n", 8 - under_floor);
        assert!(text.ends_with(&tally) && !text.contains("warning") && text.contains("`--repeats 3`"), "{text}");

        let states = (0..8).map(|index| scaled(new.clone(), [index / 4, index % 4], "nv/cold/time/gpu/", 1.05));
        let long: Vec<_> = states.filter(|(_, median_s)| *median_s >= 10e-6).collect();
        assert!(long.len() >= 4);
        for (slow, _) in long {
            let folder = Folder::with(&[("a", &old), ("slow", &slow)]);
            let tally = folder.compare("a slow", 1);
            // The slowed state may itself be one of those.
            let rest = |floored: usize| {
                format!("1 slower, 0 faster, 0 unsure, {floored} under floor, {} same.\n", 7 - floored)
            };
            assert!(tally.ends_with(&rest(under_floor)) || tally.ends_with(&rest(under_floor - 1)), "{tally}");
            assert!(folder.compare("slow a", 0).contains("0 slower, 1 faster"));
            folder.compare("a slow --threshold 10%", 0);
        }
    }
}

#[test]
fn no_pair_of_unchanged_runs_fails_and_each_fails_against_a_copy_that_is_a_tenth_slower() {
    let runs = ["a", "b", "c"].map(|name| rerun(&format!("transpose-{name}")));
    let all = (0..9).map(|index| if index < 6 { [0, index] } else { [1, index - 6] });
    for (old, new) in runs.iter().flat_map(|old| runs.iter().map(move |new| (old, new))) {
        let slow = |tag| all.clone().fold(new.clone(), |file, state| scaled(file, state, tag, 1.1).0);
        let files = [("old", old), ("new", new), ("cold", &slow("nv/cold/time/")), ("hot", &slow("nv/batch/time/"))];
        let folder = Folder::with(&files);
        for (arguments, status) in [("old new", 0), ("old cold", 1), ("old hot", 1), ("old hot --gate-times cold", 0)] {
            folder.compare(arguments, status);
        }
    }
}

#[test]
fn missing_evidence_exits_2_unless_it_is_allowed() {
    let with = |key: &str, value: Value| {
        let mut file = rerun("ours-a");
        file["meta"]["gpu_timing"][key] = value;
        file
    };
    let (killed, shard) = (with("complete", json!(false)), with("shard", json!({"index": 1, "count": 2})));
    let folder = Folder::with(&[("a", &rerun("ours-a")), ("killed", &killed), ("shard", &shard)]);
    for (new, words) in [("killed", "was cut short"), ("shard", "shard 2 is missing")] {
        for output in ["", "--md stdout", "--json stdout"] {
            let text = folder.compare(&format!("a {new} {output}"), 2);
            assert!(text.contains(words) && !text.contains("No regression"), "{text}");
        }
        assert!(folder.compare(&format!("a {new} --allow-missing"), 0).contains(words));
    }
}

#[test]
fn a_comment_has_the_worst_regression_first_folds_the_rest_and_fits_a_pull_request() {
    let old = rerun("ours-a");
    let new = scaled(scaled(old.clone(), [0, 3], "nv/cold/time/", 1.2).0, [1, 3], "nv/cold/time/", 3.0).0;
    let comment = Folder::with(&[("old", &old), ("new", &new)]).compare("old new --md stdout", 1);
    let (shown, folded) = comment.split_once("<details><summary>6 states with no regression").unwrap();
    assert!(shown.find("+200").unwrap() < shown.find("+20.0").unwrap() && !shown.contains("2^16"), "{comment}");
    assert!(folded.contains("2^16") && shown.contains(" `--repeats 3` ") && !comment.contains("\\`"), "{comment}");

    let [old, new] = [old, new].map(|mut file| {
        let copy = |index: usize| {
            let mut benchmark = file["benchmarks"][1].clone();
            benchmark["name"] = format!("spin{index}").into();
            benchmark
        };
        file["benchmarks"] = (0..200).map(copy).collect();
        file
    });
    let comment = Folder::with(&[("old", &old), ("new", &new)]).compare("old new --md stdout", 1);
    assert!(comment.len() < 65_536 && comment.contains("is left out") && comment.matches("**slower:**").count() == 200);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_is_compressed_or_too_large_for_memory_says_so() {
    let folder = Folder::with(&[("a", &rerun("ours-a"))]);
    std::fs::write(folder.0.path().join("packed"), b"\x1f\x8b\x08\0\0\0\0\0").unwrap();
    assert!(folder.compare("a packed", 2).contains("packed is compressed with gzip"));
    std::fs::File::create(folder.0.path().join("huge")).unwrap().set_len(3 << 30).unwrap();
    let script = format!("ulimit -v 2000000; exec '{}' compare a huge", env!("CARGO_BIN_EXE_gpu-timing"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder.0).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && said.contains("huge has 3072 MiB, and there is not"), "{said}");
}

#[test]
fn files_of_the_two_tools_compare_with_a_warning() {
    let text = Folder::with(&[("old", &rerun("nvbench-a")), ("new", &rerun("ours-a"))]).compare("new old", 1);
    assert!(text.contains("The methods differ") && !text.contains("added"), "{text}");
}

#[test]
fn a_side_may_be_several_files_or_a_folder() {
    let (a, b) = (rerun("ours-a"), rerun("ours-b"));
    let junk = json!("not a result");
    let folder = Folder::with(&[
        ("old/1.json", &a),
        ("old/job/2.JSON", &b),
        ("old/._1.json", &junk),
        ("old/notes.txt", &junk),
        ("b", &b),
    ]);
    assert_eq!(folder.compare("old b", 0), folder.compare("--old old/1.json old/job/2.JSON --new b", 0));
    assert_ne!(folder.compare("old b", 0), folder.compare("old/1.json b", 0));
    assert_eq!(folder.compare("--old old/1.json ./old/1.json --new b", 0), folder.compare("old/1.json b", 0));
}

#[test]
fn region_profiles_compare() {
    let folder = Folder::with(&[("old", &profile(50_000)), ("new", &profile(90_000))]);
    assert!(folder.compare("old new", 1).contains("slower: regions path=step on cuda:0: span +80.0%"));
    folder.compare("old old", 0);
}

#[test]
fn names_stay_text_in_every_output() {
    let name = "<b>|x|\u{1b}[31m";
    let [old, new] = [1.0, 2.0].map(|factor| {
        let mut file = scaled(rerun("ours-a"), [0, 3], "nv/batch/time/gpu/", factor).0;
        file["benchmarks"][0]["name"] = name.into();
        file
    });
    let folder = Folder::with(&[("old", &old), ("new", &new)]);
    assert!(folder.compare("old new", 1).contains(r"slower: <b>|x|\u{1b}[31m bytes=2^28"));
    let markdown = folder.compare("old new --md stdout", 1);
    assert!(
        markdown.starts_with("# Comparison\n\n**Regression")
            && !markdown.contains("<b>")
            && !markdown.contains('\u{1b}'),
        "{markdown}"
    );
    let file: Value = serde_json::from_str(&folder.compare("old new --json stdout", 1)).unwrap();
    let state = &file["states"][3];
    assert_eq!(
        (&state["benchmark"], &state["finding"], &state["times"]["hot"]["change"]),
        (&json!(name), &json!("slower"), &json!(1.0))
    );
}

#[test]
fn errors_exit_2_and_say_what_to_do() {
    let mut renamed = rerun("ours-a");
    renamed["benchmarks"].as_array_mut().unwrap().iter_mut().for_each(|it| it["name"] = "other".into());
    let folder =
        Folder::with(&[("a", &rerun("ours-a")), ("renamed", &renamed), ("p", &profile(9)), ("empty/x", &json!(1))]);
    for (arguments, words) in [
        ("a renamed", "Only the old side has, for example, copy bytes=2^16"),
        ("a empty", "has no .json file"),
        ("a absent", "absent cannot be read"),
        ("a p", "a holds benchmarks and p is a region profile"),
        ("", "two paths"),
        ("a a a", "--old FILE... --new FILE..."),
        ("--old a", "--new"),
        ("a a --threshold -1", "from 0 to 1000"),
        ("a a --json ./a", "both an input and an output"),
        ("a a --json x --md x", "two outputs"),
    ] {
        let text = folder.compare(arguments, 2);
        assert!(text.contains(words), "{arguments}: {text}");
    }
    folder.compare("a a", 0);
}
