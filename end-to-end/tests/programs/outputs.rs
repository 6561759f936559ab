//! What a run writes.

use std::fs;
use std::process::Stdio;

use end_to_end::{Ended, measure, program, run, states};

#[test]
fn the_json_holds_times_rates_and_where_they_came_from() {
    let text = run(program!("sweeps").args(["-b", "plain", "--json", "stdout"]), 0).stdout;
    let meta = &serde_json::from_str::<serde_json::Value>(&text).unwrap()["meta"]["gpu_timing"];
    assert_eq!(meta["format_version"], 1);
    assert_eq!(meta["complete"], true);
    assert!(
        meta["time"].as_str().unwrap().ends_with('Z') && meta["host"].is_string() && meta["drivers"][0].is_string()
    );

    let state = &states(&text)[0];
    let (ours, median) = (&state.json["gpu_timing"], state.number("nv/cpu_only/time/cpu/median").unwrap());
    assert_eq!((state.status(), &ours["backend"]), ("measured", &"host".into()));
    assert_eq!(Some(ours["samples"].as_array().unwrap().len() as f64), state.number("nv/cpu_only/sample_size"));
    assert!(ours["converged"].is_boolean() && ours["overhead_s"].is_number());
    assert_eq!(state.number("nv/cpu_only/bw/item_rate"), Some(10.0 / median));
    assert_eq!(state.number("nv/cpu_only/bw/global/bytes_per_second"), Some(60.0 / median));
    assert_eq!(state.number("gpu_timing/flops_per_second"), Some(5.0 / median));
    assert!(!state.has_hot_time() && state.summary("nv/cold/time/gpu/mean").is_none());
    // The programs are built with the tests' own profile.
    assert_eq!(state.doubts("unoptimised"), cfg!(debug_assertions));
}

#[test]
fn sample_files_hold_the_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/folder/run.json");
    run(program!("sweeps").args(["-b", "configured", "--jsonbin"]).arg(&path), 0);
    let state = &states(&fs::read_to_string(&path).unwrap())[0];
    let bytes = fs::read(path.with_file_name(state.summary("nv/json/bin:nv/cpu_only/sample_times").unwrap())).unwrap();
    let samples = state.json["gpu_timing"]["samples"].as_array().unwrap().iter();
    assert_eq!(bytes, samples.flat_map(|sample| (sample.as_f64().unwrap() as f32).to_le_bytes()).collect::<Vec<_>>());
}

#[test]
fn text_stays_text_in_every_output() {
    let output = |flags: &[&str]| run(program!("sweeps").args(["--tag", "text"]).args(flags), 0).stdout;
    let state = &measure(program!("sweeps").args(["--tag", "text"]), 0)[1];
    assert_eq!((state.benchmark.as_str(), state.point()), ("=text|<b>\x1b[31m", "text=a,\"b\"\nc"));

    let csv = output(&["--csv", "stdout"]);
    let rows: Vec<_> = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(csv.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        (rows.len(), &rows[1][3], &rows[2][3], &rows[0][rows[0].len() - 1]),
        (3, "'=1+1", "a,\"b\"\nc", "'@column")
    );
    assert!(rows[1][0].starts_with("'=text"));

    let (markdown, terminal) = (output(&["--md", "stdout"]), output(&[]));
    assert!(markdown.contains(r"## =text\|&lt;b&gt;") && !markdown.contains('\x1b'), "{markdown}");
    assert!(terminal.contains(r"=text|<b>\u{1b}[31m") && terminal.contains(r#"a,"b"\nc"#), "{terminal}");
}

#[test]
fn tables_fit_and_are_coloured_only_on_request() {
    let plain = run(&mut program!("sweeps"), 0);
    assert!(plain.stdout.lines().all(|line| line.chars().count() <= 120) && !plain.stdout.contains('\x1b'));
    assert_eq!(plain.stderr, "", "the progress bar is for terminals");
    let is_coloured =
        |command: &mut std::process::Command| run(command.args(["-b", "configured"]), 0).stdout.contains('\x1b');
    assert!(is_coloured(program!("sweeps").arg("--color")));
    assert!(is_coloured(program!("sweeps").env("NVBENCH_COLOR", "1")));
    assert!(!is_coloured(program!("sweeps").env("NVBENCH_COLOR", "1").env("NO_COLOR", "1")));
    assert_eq!(run(program!("sweeps").args(["-q", "-b", "configured"]), 0).stdout, "");
}

#[test]
fn a_path_that_cannot_be_written_is_refused_before_measuring() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("file");
    fs::write(&file, "kept").unwrap();
    for path in [folder.path().to_owned(), file.join("below.json"), folder.path().join("x".repeat(300))] {
        let ended = run(program!("mishaps").args(["-a", "how=panic", "--csv"]).arg(&file).arg("--json").arg(&path), 2);
        assert!(ended.stderr.contains("cannot be written") && !ended.stderr.contains("panicked"), "{}", ended.stderr);
    }
    assert!(
        run(program!("mishaps").arg("--csv").arg(&file).arg("--json").arg(&file), 2).stderr.contains("two outputs")
    );
    assert_eq!((fs::read_to_string(&file).unwrap().as_str(), fs::read_dir(&folder).unwrap().count()), ("kept", 1));
}

#[cfg(unix)]
#[test]
fn a_link_is_written_through_and_the_old_file_is_replaced_whole() {
    let folder = tempfile::tempdir().unwrap();
    let [real, link, old] = ["real.json", "link.json", "old.json"].map(|name| folder.path().join(name));
    fs::write(&real, "old").unwrap();
    fs::hard_link(&real, &old).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    run(program!("mishaps").arg("--json").arg(&link), 0);
    assert!(link.is_symlink() && states(&fs::read_to_string(&real).unwrap()).len() == 1);
    assert_eq!(fs::read_to_string(&old).unwrap(), "old");
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_unless_there_is_a_file_to_complete() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let unread = |flags: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = program!("mishaps");
        command.args(["-b", "mishap", "-b", "mishap"]).args(flags).stdout(writer).stderr(Stdio::piped());
        let ended = Ended::from(command.output().unwrap());
        assert_eq!((ended.status, ended.stderr.as_str()), (Some(0), ""));
    };
    unread(&["-a", "how=hang"]);
    unread(&["--json", path.to_str().unwrap()]);
    let written = gpu_timing::Run::load(path).unwrap();
    assert!(written.states().count() == 2 && !written.is_unfinished());
}

#[test]
fn no_two_columns_of_a_csv_file_share_a_heading() {
    let csv = run(program!("mishaps").args(["-a", "how=named-like-ours", "--csv", "stdout"]), 0).stdout;
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let (headings, row) = (reader.headers().unwrap().clone(), reader.records().next().unwrap().unwrap());
    let cells: std::collections::HashMap<_, _> = headings.iter().zip(&row).collect();
    assert_eq!(cells.len(), headings.len());
    let found = ["Status", "Status (column)", "how", "how (column)"].map(|heading| cells[heading]);
    assert_eq!(found, ["measured", "mine", "named-like-ours", "1"]);
}
