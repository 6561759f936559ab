//! Which states a command line gives.

use end_to_end::{State, measure, program, run};

fn states(arguments: &[&str]) -> Vec<State> {
    measure(program!("sweeps").args(arguments), 0)
}

fn given(arguments: &[&str]) -> Vec<String> {
    states(arguments).iter().map(|state| state.summary("gpu_timing/column/given").unwrap().to_owned()).collect()
}

fn benchmarks(arguments: &[&str]) -> Vec<String> {
    let mut names: Vec<_> = states(arguments).into_iter().map(|state| state.benchmark).collect();
    names.dedup();
    names
}

#[test]
fn states_come_in_nvbenchs_order_with_the_right_arguments() {
    let typed = states(&["-b", "typed"]);
    let seen = |index: usize| {
        let state = &typed[index];
        (
            state.point(),
            state.summary("gpu_timing/column/given").unwrap(),
            state.json["type_config_index"].as_u64().unwrap(),
        )
    };
    assert_eq!(typed.len(), 16);
    assert_eq!(seen(0), ("T=F32 N=4 n=2^1 on=false", r#"("f32", 4, 2, false)"#, 0));
    assert_eq!(seen(1), ("T=F32 N=4 n=2^2 on=false", r#"("f32", 4, 4, false)"#, 0));
    assert_eq!(seen(6), ("T=F32 N=8 n=2^1 on=true", r#"("f32", 8, 2, true)"#, 1));
    assert_eq!(seen(8), ("T=F64 N=4 n=2^1 on=false", r#"("f64", 4, 2, false)"#, 2));
}

#[test]
fn benchmarks_are_chosen_by_name_index_filter_and_tag() {
    assert_eq!(benchmarks(&["-b", "zipped", "-b", "1"]), ["zipped", "plain"]);
    assert_eq!(benchmarks(&["^(pl|zi)"]), ["plain", "zipped"]);
    assert_eq!(benchmarks(&["--tag", "plain", "ed$"]), ["zipped"]);
    assert_eq!(benchmarks(&["--tag", "many"]), ["trivial"]);
    assert_eq!(benchmarks(&["plain", "--exact", "--bench"]), ["plain"]);
    assert!(!benchmarks(&[]).contains(&"trivial".to_owned()));
    assert!(
        run(&mut program!("sweeps"), 0).stdout.contains("only when selected by name or tag (see `--list`): trivial")
    );
}

#[test]
fn every_kind_of_axis_can_be_overridden() {
    let plain = |axes: &[&str]| given(&[&["-b", "plain"], axes].concat());
    assert_eq!(
        plain(&["-a", "Elements=1e6, 2^20,1_000,64Ki"]),
        ["(1000000, 0.1)", "(1048576, 0.1)", "(1000, 0.1)", "(65536, 0.1)"]
    );
    assert_eq!(plain(&["-a", "n=[-1:3:4]", "-a", "scale=[0.5]"]), ["(-1, 0.5)", "(3, 0.5)"]);
    assert_eq!(plain(&["-a", "n[pow2]=[3:4]"]), ["(8, 0.1)", "(16, 0.1)"]);
    assert_eq!(plain(&["-a", "n=1", "-a", "scale=[0.1:0.3:0.1]"]), ["(1, 0.1)", "(1, 0.2)", "(1, 0.3)"]);

    assert_eq!(
        given(&["-b", "typed", "-a", "T=f64", "-a", "N=2^3", "-a", "n=7", "-a", "on=TRUE"]),
        [r#"("f64", 8, 7, true)"#]
    );
    assert_eq!(given(&["-b", "zipped", "-a", "m=3", "-a", "layout=[Column,Row]"]), ["(3, 4, Column)", "(3, 4, Row)"]);
    assert_eq!(given(&["-b", "zipped", "-a", "(k, m)=[(5, 6), (7, 8)]"]), ["(6, 5, Row)", "(8, 7, Row)"]);
    assert_eq!(given(&["-b", "zipped", "-a", "m=9", "-a", "k=1k"]), ["(9, 1000, Row)"]);

    let texts = states(&["--tag", "text", "-a", "text=['a, b', 1:2, Tile<4, 8>, \"\"]"]);
    assert_eq!(
        texts.iter().map(State::point).collect::<Vec<_>>(),
        ["text=a, b", "text=1:2", "text=Tile<4, 8>", "text="]
    );
}

#[test]
fn flags_before_the_first_benchmark_are_for_all_and_the_rest_for_one() {
    let arguments = "-a n=5 --stopping-criterion sample-count --target-samples 11 -b plain -b zipped -a m=1 --target-samples 13 \
                     -b plain -a n=6 --min-samples 17";
    let found = states(&arguments.split_whitespace().collect::<Vec<_>>());
    let found: Vec<_> =
        found.iter().map(|state| (state.point(), state.summary("nv/cpu_only/sample_size").unwrap())).collect();
    assert_eq!(found, [("Elements=5 scale=0.1", "11"), ("m=1 k=2 layout=Row", "13"), ("Elements=6 scale=0.1", "17")]);
}

#[test]
fn the_attribute_sets_defaults_and_flags_override_them() {
    let samples =
        |flags: &[&str]| states(&[&["-b", "configured"], flags].concat())[0].number("nv/cpu_only/sample_size").unwrap();
    assert_eq!(samples(&[]), 7.0);
    assert_eq!(samples(&["--fixed-count", "3"]), 3.0);
    assert_eq!(samples(&["--stopping-criterion", "sample-count"]), 100.0);
    assert!(run(program!("sweeps").arg("--help"), 0).stdout.contains("fixed: Samples to take [default: 12]"));
}

#[test]
fn shards_divide_the_states_evenly() {
    let all = given(&["--tag", "typed,plain"]);
    let shards = ["1/3", "2/3", "3/3"].map(|shard| given(&["--tag", "typed,plain", "--shard", shard]));
    assert_eq!(shards.each_ref().map(Vec::len), [7, 7, 6]);
    assert!(all.iter().enumerate().all(|(index, state)| *state == shards[index % 3][index / 3]));
}

#[test]
fn lists_show_what_would_run() {
    let text = run(program!("sweeps").args(["-l", "-b", "typed", "-a", "T=F64"]), 0).stdout;
    assert!(
        text.contains("(host)")
            && text.contains("[0] typed")
            && text.contains("8 states on host")
            && text.contains("n: 2^1, 2^2"),
        "{text}"
    );
    let json = |flag| serde_json::from_str::<serde_json::Value>(&run(program!("sweeps").arg(flag), 0).stdout).unwrap();
    assert_eq!(json("--jsonlist-benches")["benchmarks"][1]["axes"][0]["name"], "Elements");
    assert!(json("--jsonlist-devices")["devices"][0]["name"].is_string());
}

#[test]
fn bad_input_is_refused_with_the_cause() {
    for (arguments, message) in [
        ("-b plian", "did you mean `plain`?"),
        ("-b 3d_conv", "no benchmark `3d_conv`"),
        ("-b 99", "from 0 to 5"),
        ("-a elemnts=1", "did you mean `Elements`?"),
        ("-b plain -a m=1", "`plain` has no axis `m`"),
        ("-d hots", "did you mean `host`?"),
        ("--tag typd", "did you mean `typed`?"),
        ("nothing", "matches no benchmark"),
        ("(", "not a regular expression"),
        ("-b typed -a n=256", "256 does not fit its parameter, a `u8`"),
        ("-b typed -a n[pow2]=8", "2^8 does not fit"),
        ("-b typed -a T=F16", "`F16` is not one of its values"),
        ("-a layout=Rows", "did you mean `Row`?"),
        ("-b plain -a n=12abc", "`12abc` is not a whole number"),
        ("-b plain -a n=1,000", "write thousands as `1_000`"),
        ("-b plain -a n=[1,2]x", "does not end with `]`"),
        ("-b plain -a n=[]", "a value is missing"),
        ("-b plain -a n=[1:5:0]", "stride of zero"),
        ("-b plain -a n=[5:1]", "runs backward"),
        ("-b plain -a scale=1e60", "does not fit its parameter, a `f32`"),
        ("-b plain -a n=[0:1e15]", "more than a million"),
        ("-b plain -a n=[1:2000] -a scale=[1:2000]", "more than a million states"),
        ("-b zipped -a m=2", "no row of the zipped axes (m,k) has m=2"),
        ("-b zipped -a m=1,2 -a k=3", "same number of values"),
        ("-b plain --max-noise 1", "belongs to the stopping criterion `stdrel`"),
        ("--stopping-criterion stdrel --stopping-criterion entropy", "given twice"),
        ("--stopping-criterion fast", "choose from precision, stdrel"),
        ("--timeout 0", "--timeout: `0` is not a number above 0"),
        ("--min-samples 5x", "--min-samples: `5x`"),
        ("--cache cold", "expected one of `clean`, `dirty`, `warm`"),
        ("--shard 0/4", "K from 1 to N"),
        ("--resume", "add `--json PATH`"),
        ("--jsonbin stdout", "needs a file's path"),
        ("-d 0 --pm 1", "sudo nvidia-smi -i 0 -pm 1"),
        ("--lgc base", "nvidia-smi --lock-gpu-clocks=tdp,tdp"),
    ] {
        let ended = run(program!("sweeps").args(arguments.split(' ')), 2);
        assert!(ended.stderr.contains(message) && ended.stdout.is_empty(), "{arguments}: {}", ended.stderr);
    }
}

#[test]
fn a_bad_registry_is_refused_with_the_remedy() {
    assert!(run(&mut program!("empty"), 2).stderr.contains("use the_crate as _;"));
    let stderr = run(&mut program!("duplicates"), 2).stderr;
    assert!(stderr.contains("`same` is the name of both") && stderr.matches("duplicates.rs:").count() == 2, "{stderr}");
}
