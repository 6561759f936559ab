//! No result is lost, whatever happens to a state or to the runner.

use end_to_end::{State, measure, program, run};

fn process(state: &State) -> Option<&str> {
    state.summary("gpu_timing/column/process")
}

#[test]
fn each_mishap_costs_one_state() {
    let mishaps = [
        ("panic", "panicked: the work panicked"),
        ("no-run", "never called `run`"),
        ("twice", "called twice"),
        ("swallowed", "the work failed"),
        ("wrong-result", "the check failed"),
        ("abort", "crashed"),
        ("segfault", if cfg!(unix) { "SIGSEGV" } else { "crashed" }),
        ("exit", "crashed"),
        ("hang", "no progress in 2 s"),
    ];
    let hows: Vec<_> = mishaps.iter().map(|(how, _)| format!("{how},good after {how}")).collect();
    let states =
        measure(program!("mishaps").args(["--hang-timeout", "2", "-a", &format!("how={}", hows.join(","))]), 1);
    assert_eq!(states.len(), 2 * mishaps.len());
    for (pair, (_, cause)) in states.chunks(2).zip(mishaps) {
        pair[0].assert_failed(cause);
        assert_eq!(pair[1].status(), "measured");
    }
    let mut workers: Vec<_> = states.iter().filter_map(process).collect();
    workers.dedup();
    assert_eq!(workers.len(), 5, "one worker serves until it dies");
}

#[test]
fn a_state_that_makes_progress_has_not_hung() {
    let state = &measure(program!("mishaps").args(["--hang-timeout", "2", "-a", "how=slow"]), 0)[0];
    assert!(state.number("nv/cpu_only/walltime").unwrap() > 2.0);
}

#[test]
fn a_skip_is_no_failure_and_a_quiet_run_still_names_failures() {
    let state = &measure(program!("mishaps").args(["-a", "how=skip"]), 0)[0];
    assert_eq!((state.status(), &state.json["skip_reason"]), ("skipped", &"not today".into()));
    assert!(
        run(program!("mishaps").args(["-q", "-a", "how=no-run"]), 1)
            .stderr
            .contains("how=no-run: the benchmark never called")
    );
}

#[test]
fn what_a_benchmark_prints_or_reads_touches_no_result() {
    for isolation in [&[][..], &["--no-isolate"]] {
        let states = measure(program!("mishaps").args(["-a", "how=noisy,good"]).args(isolation), 0);
        assert_eq!(states.iter().map(State::status).collect::<Vec<_>>(), ["measured"; 2]);
    }
}

#[test]
fn debuggers_and_profilers_get_one_process() {
    for (flags, is_one_process) in [(&[][..], false), (&["--no-isolate"], true), (&["--profile"], true)] {
        let child = program!("mishaps")
            .args(["--json", "stdout"])
            .args(flags)
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap();
        let runner = child.id().to_string();
        let states = end_to_end::states(&String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap());
        assert_eq!(process(&states[0]) == Some(&runner), is_one_process, "{flags:?}");
    }
}

#[cfg(target_os = "linux")]
mod signals {
    use std::fs;
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::path::Path;
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use end_to_end::states;

    use super::*;

    fn sweep(folder: &Path) -> Command {
        let mut command = program!("mishaps");
        command
            .args(["-a", "how=good 1,good 2,hang,good 3", "--json", "run.json", "--csv", "run.csv"])
            .current_dir(folder);
        command
    }

    /// Starts a run and waits until its third state hangs. Returns the runner and the worker's id.
    fn hanging(command: &mut Command) -> (Child, String) {
        let mut runner = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(runner.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        (runner, line.trim().strip_prefix("hanging ").unwrap().to_owned())
    }

    fn saved(folder: &Path) -> Vec<State> {
        fs::read_to_string(folder.join("run.json")).map_or(Vec::new(), |text| states(&text))
    }

    #[track_caller]
    fn eventually(holds: impl Fn() -> bool) {
        let began = Instant::now();
        while !holds() {
            assert!(began.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn has_ended(process: &str) -> bool {
        fs::read_to_string(format!("/proc/{process}/stat")).map_or(true, |stat| stat.contains(") Z "))
    }

    #[test]
    fn an_interrupted_run_writes_every_finished_state() {
        // A terminal signals the whole group, and a scheduler may signal the runner alone.
        for (signal, group, flags) in
            [("INT", "-", &[][..]), ("TERM", "", &[]), ("TERM", "-", &[]), ("INT", "-", &["--no-isolate"])]
        {
            let folder = tempfile::tempdir().unwrap();
            let (mut runner, worker) = hanging(sweep(folder.path()).args(flags));
            run(Command::new("bash").args(["-c", &format!("kill -s {signal} -- {group}{}", runner.id())]), 0);
            assert_eq!(runner.wait().unwrap().code(), Some(130));
            assert_eq!(saved(folder.path()).iter().map(State::status).collect::<Vec<_>>(), ["measured"; 2]);
            assert_eq!(fs::read_to_string(folder.path().join("run.csv")).unwrap().lines().count(), 3);
            assert!(has_ended(&worker));
        }
    }

    #[test]
    fn a_killed_run_leaves_a_valid_file_and_no_worker_and_resumes() {
        let folder = tempfile::tempdir().unwrap();
        let (mut runner, worker) = hanging(&mut sweep(folder.path()));
        eventually(|| saved(folder.path()).len() == 2);
        runner.kill().unwrap();
        runner.wait().unwrap();
        eventually(|| has_ended(&worker));

        let before = saved(folder.path());
        let refused = run(sweep(folder.path()).args(["--resume", "--cache", "clean"]), 2);
        assert!(refused.stderr.contains("with other settings"));
        assert!(
            run(sweep(folder.path()).arg("--resume").env("MENDED", "1"), 0)
                .stdout
                .contains("4 states measured (2 from the earlier run)")
        );
        let after = saved(folder.path());
        assert_eq!(
            after.iter().map(State::point).collect::<Vec<_>>(),
            ["how=good 1", "how=good 2", "how=hang", "how=good 3"]
        );
        assert!(before.iter().zip(&after).all(|(before, after)| before.json == after.json));
    }

    #[test]
    fn a_file_that_cannot_be_resumed_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("run.json"), "{\"meta\":").unwrap();
        assert!(run(sweep(folder.path()).arg("--resume"), 2).stderr.contains("cut short"));
        assert_eq!(fs::read_to_string(folder.path().join("run.json")).unwrap(), "{\"meta\":");
    }
}

#[cfg(unix)]
#[test]
fn a_benchmark_that_forks_leaves_no_worker_behind() {
    // A copy that lived on would answer for the next state, and hold stderr open for ever.
    let states = measure(program!("mishaps").args(["-a", "how=fork,good,good again"]), 0);
    assert!(states[0].number("gpu_timing/column/copy").unwrap() > 0.0);
    assert!(states[1..].iter().all(|state| state.number("gpu_timing/column/copy").is_none()));
}
