//! Saved baselines, `--against` and variants, on the host. The differences are many times over, and the
//! thresholds wide, so that a busy machine changes no verdict.

#[cfg(unix)]
use std::path::Path;
use std::path::PathBuf;
use std::process::Command;

use end_to_end::{command, measure, run};
use serde_json::Value;
use tempfile::TempDir;

/// A folder for copies of the program, their baselines and their log of visits.
struct Builds(TempDir);

impl Builds {
    fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A link and not a copy: a file that one thread is writing cannot be run by another's child.
    fn build(&self, name: &str) -> PathBuf {
        if !self.path(name).exists() {
            std::fs::hard_link(env!("CARGO_BIN_EXE_compare-scenarios"), self.path(name)).unwrap();
        }
        self.path(name)
    }

    fn command(&self, name: &str, flags: &str) -> Command {
        let mut command = command(self.build(name).to_str().unwrap());
        command.current_dir(self.0.path()).env("GPU_TIMING_HOME", self.path("home")).env("VISITS", self.path("visits"));
        command.args(["--max-time", "0.02"]).args(flags.split_whitespace());
        command
    }

    /// Each visit as its program, its process id and its state.
    fn visits(&self) -> Vec<[String; 3]> {
        let text = std::fs::read_to_string(self.path("visits")).unwrap_or_default();
        text.lines().map(|line| Vec::from_iter(line.splitn(3, ' ').map(String::from)).try_into().unwrap()).collect()
    }
}

/// Each row of the comparison, as `steady 20: slower`.
#[track_caller]
fn findings(command: &mut Command, status: i32) -> Vec<String> {
    let ended = run(command.args(["--threshold", "100%", "--comparison-json", "stdout"]), status);
    let file: Value = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(file["regression"], status == 1);
    let text = |value: &Value| value.as_str().unwrap_or("all").to_owned();
    let row = |row: &Value| {
        format!("{} {}: {}", text(&row["benchmark"]), text(&row["axes"]["micros"]), text(&row["finding"]))
    };
    file["states"].as_array().unwrap().iter().map(row).collect()
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let ended = run(command, 2);
    assert!(ended.stderr.contains(words), "{}", ended.stderr);
}

#[test]
fn a_saved_baseline_gates_later_builds() {
    let builds = Builds::new();
    run(&mut builds.command("old", "-b steady --save-baseline topic/x"), 0);
    let against_it = |name, flags: &str, status| {
        findings(&mut builds.command(name, &format!("-b steady --baseline topic/x {flags}")), status)
    };
    assert_eq!(against_it("new+900", "", 1), ["steady 20: slower", "steady 40: added", "steady 30: removed"]);
    assert_eq!(against_it("old", "", 0), ["steady 20: same", "steady 30: same"]);
    assert_eq!(against_it("old", "-a micros=30", 0), ["steady 30: same"]);
    assert_eq!(against_it("old-broken", "", 1), ["steady 20: now fails", "steady 30: same"]);
    assert_refused(&mut builds.command("old", "-b steady -a micros=7 --baseline topic/x"), "nothing to compare");

    // Saving another benchmark keeps this one, and comparing and saving at once compares with the earlier times.
    run(&mut builds.command("old", "-b race -a variant=quick --save-baseline topic/x"), 0);
    assert_eq!(against_it("old+900", "--save-baseline topic/x", 1), ["steady 20: slower", "steady 30: slower"]);
    assert_eq!(against_it("old+900", "", 0), ["steady 20: same", "steady 30: same"]);
}

#[test]
fn a_baseline_that_cannot_be_used_is_refused_before_measuring() {
    let builds = Builds::new();
    run(&mut builds.command("new", "-b steady --save-baseline main"), 0);
    let visits = builds.visits().len();
    assert_refused(&mut builds.command("new", "-b steady --baseline mian"), "did you mean `main`");
    assert_refused(&mut builds.command("new", "-b race --baseline main"), "none of the selected benchmarks");
    assert_refused(&mut builds.command("new", "-b steady --save-baseline ../up"), "starts with a letter");
    assert_refused(&mut builds.command("new", "-b steady --save-baseline main --shard 1/2"), "cannot be used with");
    assert_refused(&mut builds.command("new", "-b steady --save-baseline main --profile"), "takes no times");
    assert_refused(&mut builds.command("new", "-b steady --baseline main --threshold 0.05"), "`0.05%` or `5%`");
    assert_refused(&mut builds.command("new", "-b steady --comparison-md x.md"), "--baseline");
    assert_refused(
        builds.command("new", "-b steady --save-baseline main").env("GPU_TIMING_HOME", "visits"),
        "cannot be written",
    );
    let saved = builds.path("home/baselines/main/compare_scenarios").read_dir().unwrap().next().unwrap().unwrap();
    std::fs::write(saved.path(), "{\"meta\":").unwrap();
    assert_refused(&mut builds.command("new", "-b steady --baseline main"), "is cut short");
    assert_eq!(builds.visits().len(), visits);
}

#[test]
fn two_builds_take_turns_in_several_processes_each() {
    let builds = Builds::new();
    builds.build("old");
    let found = findings(&mut builds.command("new+900", "-b steady --against old --json new.json"), 1);
    assert_eq!(found, ["steady 20: slower", "steady 40: added", "steady 30: removed"]);

    let visits = builds.visits();
    let order: String = visits.iter().filter(|visit| visit[2] == "20").map(|visit| &visit[0][..1]).collect();
    assert!(order.starts_with("onnoonno"), "{order}");
    assert_eq!(visits.iter().map(|visit| &visit[1]).collect::<std::collections::HashSet<_>>().len(), 8);
    assert!(visits.iter().all(|visit| visit[2] == "20" || (&*visit[0], &*visit[2]) == ("new+900", "40")));
    let written = end_to_end::states(&std::fs::read_to_string(builds.path("new.json")).unwrap());
    assert!(written[0].number("nv/cpu_only/time/cpu/median").unwrap() >= 190e-6, "the file has this build's times");
}

#[test]
fn against_tells_new_failures_from_old_ones() {
    let builds = Builds::new();
    let duel = |new, old: &str, status| {
        builds.build(old);
        findings(&mut builds.command(new, &format!("-b steady --against ./{old} --workers 2")), status)
    };
    assert_eq!(duel("new", "new", 0), ["steady 20: same", "steady 40: same"]);
    assert_eq!(duel("broken", "new", 1), ["steady 20: now fails", "steady 40: same"]);
    assert_eq!(duel("crashing", "new", 1), ["steady 20: now fails", "steady 40: now fails"]);
    assert_eq!(duel("broken", "broken", 0), ["steady 20: still fails", "steady 40: same"]);
    assert_eq!(duel("new", "broken", 0), ["steady 20: now measured", "steady 40: same"]);
    assert_refused(
        &mut builds.command("new", "-b steady --against crashing"),
        "The old build failed at steady micros=20",
    );
}

#[cfg(unix)]
#[test]
fn against_refuses_a_program_that_is_no_worker_of_ours() {
    let builds = Builds::new();
    let refuses =
        |program: &Path, words| assert_refused(builds.command("new", "-b steady --against").arg(program), words);
    refuses(Path::new("absent"), "cannot be found");
    refuses(builds.0.path(), "give an executable file");
    refuses(Path::new("/usr/bin/true"), "did not answer as a worker");
    refuses(
        Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/later-worker")),
        "gpu-timing 9.0.0, whose workers speak protocol 99",
    );
    assert!(builds.visits().is_empty());
    refuses(Path::new(end_to_end::program!("opencl-scenarios").get_program()), "nothing to compare");
}

fn column(state: &end_to_end::State, name: &str) -> Option<String> {
    let summaries = state.json["summaries"].as_array().unwrap();
    let found = summaries.iter().find(|summary| summary["tag"].as_str().unwrap().ends_with(&format!("/{name}")))?;
    Some(found["data"][0]["value"].as_str()?.to_owned())
}

#[test]
fn a_clear_winner_is_named_and_close_finalists_are_measured_again() {
    let builds = Builds::new();
    let ended = run(&mut builds.command("new", "-b race --threshold 100% --json race.json --csv race.csv"), 0);
    assert!(ended.stdout.contains("Fastest at n=1: variant=quick\n"), "{}", ended.stdout);
    assert!(ended.stdout.contains("Tie at n=2: variant=quick, variant=twin\n"), "{}", ended.stdout);
    assert!(std::fs::read_to_string(builds.path("race.csv")).unwrap().contains("Time ratio low"));

    let states = end_to_end::states(&std::fs::read_to_string(builds.path("race.json")).unwrap());
    let ranks: Vec<_> = states.iter().map(|state| column(state, "Rank").unwrap()).collect();
    assert_eq!(ranks, ["slower", "fastest", "slower", "slower", "tie", "tie"]);
    let ratio = |index: usize, name| column(&states[index], name).map(|text| text.parse::<f64>().unwrap());
    assert_eq!((ratio(0, "Time ratio"), ratio(0, "Time ratio low")), (Some(1.0), None));
    assert!(ratio(1, "Time ratio low") < ratio(1, "Time ratio") && ratio(1, "Time ratio high") < Some(1.0));

    let visits = builds.visits();
    let rounds: Vec<_> = visits[6..].chunks(2).collect();
    assert!(rounds.len() >= 4 && visits[6..].iter().all(|visit| ["quick 2", "twin 2"].contains(&&*visit[2])));
    for pair in rounds.windows(2) {
        assert!(pair[0][0][1] == pair[0][1][1] && pair[0][0][1] != pair[1][0][1], "a process for each round");
        assert_eq!(pair[0][0][2], pair[1][1][2], "the order alternates");
    }

    let resumed = run(&mut builds.command("new", "-b race --threshold 100% --json race.json --resume"), 0);
    assert!(resumed.stdout.contains("Tie at n=2") && builds.visits().len() == visits.len());
}

#[test]
fn a_finalist_that_fails_in_the_final_does_not_win() {
    let states = measure(&mut Builds::new().command("flaky", "-b race -a n=2 --threshold 100%"), 1);
    states[2].assert_failed("it works only once");
    assert_eq!(column(&states[1], "Rank").unwrap(), "fastest");
}

#[test]
fn the_baseline_comes_from_the_attribute_or_the_flag() {
    let builds = Builds::new();
    let relative_to = |flags| column(&measure(&mut builds.command("new", flags), 0)[0], "Relative to");
    assert_eq!(relative_to("-b forms").unwrap(), "T=U8 N=1 layout=Row m=1 k=1");
    assert_eq!(
        relative_to("-b forms -a k=1 --relative-to T=u64 --relative-to layout=column").unwrap(),
        "T=U64 layout=Column"
    );
    assert_eq!(relative_to("--relative-to micros=40 -b steady").unwrap(), "micros=40");
    assert_eq!(relative_to("-b steady"), None);
    assert_eq!(relative_to("-b race --shard 1/2"), None);

    // Without the baseline's state there is still a winner, and no ratio.
    let states = measure(&mut builds.command("new", "-b race -a n=1 -a variant=quick,twin"), 0);
    assert_eq!((column(&states[0], "Rank").unwrap(), column(&states[0], "Time ratio")), ("fastest".into(), None));

    for (flags, words) in [
        ("-b race --relative-to variant=qiuck", "choose from plain, quick, twin"),
        ("-b race --relative-to varaint=quick", "did you mean `variant`"),
        ("-b race --relative-to quick", "write AXIS=VALUE"),
        ("-b race --relative-to n=1,2", "give one value of `n`"),
        ("-b forms --relative-to m=1", "several rows"),
    ] {
        assert_refused(&mut builds.command("new", flags), words);
    }
}
