use std::collections::HashSet;

use super::*;

pub fn processes(state: &end_to_end::State) -> usize {
    state.json["gpu_timing"]["processes"].as_array().map_or(1, Vec::len)
}

#[test]
fn each_repeat_is_a_pass_over_the_states_in_a_fresh_process() {
    let builds = Builds::new();
    let states = measure(&mut builds.command("new", "-b steady --repeats 3"), 0);
    let visits = builds.visits();
    assert_eq!(visits.iter().map(|visit| &*visit[2]).collect::<Vec<_>>(), ["20", "40", "40", "20", "20", "40"]);
    assert!(visits.chunks(2).all(|pass| pass[0][1] == pass[1][1]));
    assert_eq!(visits.iter().map(|visit| &visit[1]).collect::<HashSet<_>>().len(), 3);
    for state in &states {
        let ours = &state.json["gpu_timing"];
        let counted: u64 = ours["processes"].as_array().unwrap().iter().map(|it| it["samples"].as_u64().unwrap()).sum();
        assert_eq!((processes(state), counted), (3, ours["samples"].as_array().unwrap().len() as u64));
    }
}

#[test]
fn only_a_run_with_a_baseline_repeats_by_default() {
    let counts =
        |flags: &str| processes(&measure(&mut Builds::new().command("new", &format!("-b steady {flags}")), 0)[0]);
    assert_eq!(
        [counts(""), counts("--save-baseline f --repeats 2"), counts("--save-baseline f --no-isolate")],
        [1, 2, 1]
    );
    assert!(counts("--save-baseline f") >= 3);
}

#[test]
fn a_state_that_looks_slower_is_measured_again_before_it_fails() {
    let builds = Builds::new();
    run(&mut builds.command("new", "-b steady -a micros=20 --save-baseline f --repeats 3"), 0);
    let check = |name, status| {
        std::fs::remove_file(builds.path("visits")).unwrap();
        let found = findings(&mut builds.command(name, "-b steady -a micros=20 --baseline f"), status);
        (found[0].clone(), builds.visits().len())
    };
    assert_eq!(check("new", 0), ("steady 20: same".into(), 3));
    let (found, visits) = check("new+900", 1);
    // Three passes, and then at least nine more, which start half a second apart for at most 15 s.
    assert!(found == "steady 20: slower" && (12..=34).contains(&visits), "{found} after {visits} processes");
    let (found, visits) = check("unlucky", 0);
    assert!(visits > 3, "its first three processes are slow, and it is {found}");
}

#[test]
fn resuming_adds_the_repeats_that_a_file_lacks() {
    let builds = Builds::new();
    run(&mut builds.command("new", "-b steady --repeats 2 --jsonbin run.json"), 0);
    let ended = run(&mut builds.command("new", "-b steady --repeats 3 --jsonbin run.json --resume"), 0);
    let run = gpu_timing::Run::load(builds.path("run.json")).unwrap();
    assert!(run.states().all(|state| state.measurement().unwrap().process_count() == 3));
    assert!(builds.visits().len() == 6 && ended.stdout.contains("Processes"), "{}", ended.stdout);
}

#[test]
fn repeats_that_cannot_be_had_are_refused() {
    let builds = Builds::new();
    for (flags, words) in
        [("0", "1..=100"), ("101", "1..=100"), ("2 --no-isolate", "fresh process"), ("2 --profile", "takes no times")]
    {
        assert_refused(&mut builds.command("new", &format!("-b steady --repeats {flags}")), words);
    }
}
