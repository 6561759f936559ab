#[cfg(unix)]
use std::path::Path;

use super::*;

#[test]
fn two_builds_take_turns_in_several_processes_each() {
    let builds = Builds::new();
    builds.build("old");
    let found =
        findings(&mut builds.command("new+900", "-b steady --against old --json new.json --against-json old.json"), 1);
    assert_eq!(found, ["steady 20: slower", "steady 40: added", "steady 30: removed"]);

    let visits = builds.visits();
    let order: String = visits.iter().filter(|visit| visit[2] == "20").map(|visit| &visit[0][..1]).collect();
    assert!(order.starts_with("onnoonno"), "{order}");
    assert_eq!(visits.iter().map(|visit| &visit[1]).collect::<std::collections::HashSet<_>>().len(), 8);
    assert!(visits.iter().all(|visit| visit[2] == "20" || (&*visit[0], &*visit[2]) == ("new+900", "40")));
    let written = end_to_end::states(&std::fs::read_to_string(builds.path("new.json")).unwrap());
    assert!(written[0].number("nv/cpu_only/time/cpu/median").unwrap() >= 190e-6, "the file has this build's times");

    let [old, new] = ["old.json", "new.json"].map(|name| [gpu_timing::Run::load(builds.path(name)).unwrap()]);
    let compared = gpu_timing::compare(&old, &new).unwrap();
    assert!(compared.is_regression() && compared.rows[0].finding.changes()[0].processes == [4, 4], "{compared}");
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
        Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/comparing/later-worker")),
        "gpu-timing 9.0.0, whose workers speak protocol 99",
    );
    assert!(builds.visits().is_empty());
    refuses(Path::new(end_to_end::program!("opencl-scenarios").get_program()), "nothing to compare");
}

#[test]
fn a_backend_with_no_device_is_missing_evidence_unless_it_was_left_out() {
    let builds = Builds::new();
    builds.build("old");
    let paired = |flags: &str| {
        let mut command =
            builds.command("new", &format!("-b spin -b steady -a micros=20 --against old --threshold 100% {flags}"));
        command.env("CUDA_VISIBLE_DEVICES", "");
        command
    };
    let ended = run(&mut paired("--repeats 2"), 2);
    assert!(
        ended.stdout.contains("missing: Nothing ran on cuda") && !ended.stdout.contains("No regression"),
        "{}",
        ended.stdout
    );
    assert!(run(&mut paired("--repeats 2 --allow-missing"), 0).stdout.contains("missing: Nothing ran on cuda"));
    let mut chosen = builds.command("new", "--devices host spin steady -a micros=20 --against old --threshold 100%");
    assert!(!run(&mut chosen, 0).stdout.contains("missing"));
    assert_refused(&mut paired("--repeats 2 --workers 3"), "another name for `--workers`");
}
