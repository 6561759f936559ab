use super::*;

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

#[test]
fn repeated_variants_are_ranked_and_keep_their_repeats() {
    let states = measure(&mut Builds::new().command("new", "-b race -a n=2 --threshold 100% --repeats 3"), 0);
    assert_eq!(states.iter().map(|state| column(state, "Rank").unwrap()).collect::<Vec<_>>(), ["slower", "tie", "tie"]);
    assert!(states.iter().all(|state| repeats::processes(state) == 3));
}
