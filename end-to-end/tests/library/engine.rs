//! The engine as a library, with no attribute and no `main!()`.

use std::cell::Cell;
use std::error::Error as _;
use std::ops::ControlFlow;
use std::time::Duration;

use end_to_end::{program, run};
use gpu_timing::{
    Bench, ErrorKind, Finding, Gate, Host, Measurer, Observer, Outcome, Rank, Run, Settings, StateId, Suite, Value,
    Verdict, compare,
};

fn brief() -> Settings {
    let mut settings = Settings::default();
    settings.parameters.insert("max-time".into(), 0.05);
    settings
}

fn spin(micros: u64) -> Outcome {
    end_to_end::keep_busy(Duration::from_micros(micros));
    Ok(())
}

/// A spin of `micros` times `scale`, which fails at 0 and is skipped at 1.
fn spins(scale: &Cell<u64>) -> Suite<'_> {
    let mut suite = Suite::new();
    let body = |bench: &mut Bench<Host>, state: &StateId| match state.get::<u64>("micros")? {
        0 => Err("no time".into()),
        1 => bench.skip("too short"),
        micros => bench.column("scale", scale.get()).run(|| spin(micros * scale.get())),
    };
    suite.add(format!("spin-{}", 7), body).axis("micros", [0, 1, 20, 100]).baseline("micros", 100).settings(brief());
    suite
}

#[test]
fn a_suite_is_run_saved_and_compared() -> Outcome {
    let (scale, folder) = (Cell::new(1), tempfile::tempdir()?);
    let (mut suite, path) = (spins(&scale), folder.path().join("new/old.json"));
    let old = suite.run()?;
    old.save(&path)?;
    let loaded = Run::load(&path)?;
    for run in [&old, &loaded] {
        let [failed, skipped, short, long] = &run.states().collect::<Vec<_>>()[..] else {
            panic!("a state is missing")
        };
        assert_eq!(
            (failed.failure(), skipped.skipped(), run.is_unfinished()),
            (Some("no time"), Some("too short"), false)
        );
        assert_eq!((short.id().to_string(), short.column("scale")), ("spin-7 micros=20".into(), Some(&Value::Int(1))));
        assert_eq!([short.rank(), long.rank(), failed.rank()], [Some(Rank::Fastest), Some(Rank::Slower), None]);
        assert!(long.measurement().unwrap().cold.median_s >= 100e-6 && long.column("Rank").is_none());
    }
    assert!(old.states().map(|state| state.id()).eq(loaded.states().map(|state| state.id())));

    scale.set(5);
    let (old, new) = ([loaded], [suite.run()?]);
    let compared = compare(&old, &new)?;
    assert!(compared.is_regression() && compared.to_string().contains("slower"), "{compared}");
    assert_eq!(compared.rows[0].finding, Finding::StillFails("no time".into()));
    assert_eq!(compared.rows[2].finding.verdict(), Some(Verdict::Slower));
    let compare_with = |threshold| {
        let mut gate = Gate::default();
        gate.threshold = threshold;
        gate.compare(&old, &new)
    };
    assert!(!compare(&new, &old)?.is_regression() && !compare_with(10.0)?.is_regression());
    assert_eq!(compare_with(f64::NAN).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(compare(&old, &[]).unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}

#[test]
fn an_observer_follows_a_run_and_cancels_it() {
    struct UpToTwo(Vec<String>);
    impl Observer for UpToTwo {
        fn starting(&mut self, state: &StateId, done: usize, total: usize) {
            self.0.push(format!("{done}/{total} {state}"));
        }

        fn poll(&mut self, so_far: &Run) -> ControlFlow<()> {
            if so_far.states().count() < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        }
    }
    let mut observer = UpToTwo(Vec::new());
    let run = spins(&Cell::new(1)).run_observed(&mut observer).unwrap();
    assert_eq!((run.states().count(), run.is_unfinished()), (2, true));
    assert_eq!(observer.0, ["0/4 spin-7 micros=0", "1/4 spin-7 micros=1", "2/4 spin-7 micros=20"]);
}

#[test]
fn in_workers_a_crash_or_a_hang_costs_one_state() {
    let said = run(&mut program!("own-suite"), 0).stdout;
    let expected = ["abort: the process crashed", "fine: measured", "hang: the process hung", "fine again: measured"];
    assert_eq!(said.lines().count(), expected.len(), "{said}");
    assert!(said.lines().zip(expected).all(|(line, start)| line.starts_with(&format!("fate of={start}"))), "{said}");
}

#[test]
fn a_suite_repeats_its_states_in_workers() {
    assert_eq!(run(program!("own-suite").arg("repeats"), 0).stdout, "[2, 2]\n");
    let refusal = |count| spins(&Cell::new(1)).repeats(count).run().unwrap_err().to_string();
    assert!(refusal(2).contains("`Suite::workers`") && refusal(0).contains("from 1 to 100"));
}

#[test]
fn a_worker_that_does_not_serve_starts_no_workers_of_its_own() {
    let said = run(program!("own-suite").arg("forgetful"), 1).stderr;
    assert!(said.contains("call `Suite::serve` before `run`") && said.lines().count() < 6, "{said}");
}

#[test]
fn a_mistake_in_a_suite_is_refused_before_anything_runs() {
    fn never(_: &mut Bench<Host>, _: &StateId) -> Outcome {
        std::process::abort()
    }
    type Mistake = fn(&mut Suite);
    let mistakes: [(Mistake, &str); 9] = [
        (|_| (), "no benchmarks"),
        (|suite| _ = suite.add("", never), "name is empty"),
        (|suite| _ = suite.add("a", never).axis("n", 0..0), "has no values"),
        (|suite| _ = suite.add("a", never).axis("n", [1, 1]), "twice"),
        (|suite| _ = suite.add("a", never).axis("n", [1]).axis("n", [2]), "two axes named `n`"),
        (|suite| _ = suite.add("a", never).axis("x", [f64::NAN]), "does not fit"),
        (|suite| _ = suite.add("a", never).axis("n", [1]).baseline("m", 1), "not one of its axes"),
        (|suite| _ = suite.add("a", never).axis("n", 0..2000).axis("m", 0..2000), "a million"),
        (|suite| (0..2).for_each(|_| _ = suite.add("a", never)), "engine.rs"),
    ];
    for (mistake, words) in mistakes {
        let mut suite = Suite::new();
        mistake(&mut suite);
        let error = suite.run().unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words), "{error}");
    }
    assert_eq!(spins(&Cell::new(1)).devices("no such card").run().unwrap_err().kind(), ErrorKind::NoDevice);
}

#[test]
fn errors_have_a_kind_and_a_source() {
    use gpu_timing::opencl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, ClError};
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(Run::load(folder.path().join("absent.json")).unwrap_err().kind(), ErrorKind::File);
    let error = Run::default().save(folder.path()).unwrap_err();
    assert!(error.kind() == ErrorKind::File && error.source().unwrap().is::<std::io::Error>());

    let mut measurer = Measurer::new(Host).unwrap();
    let error = measurer.measure(|| Outcome::<()>::Err(ClError(CL_MEM_OBJECT_ALLOCATION_FAILURE).into())).unwrap_err();
    assert!(error.kind() == ErrorKind::OutOfMemory && error.source().unwrap().is::<ClError>());
    let error = measurer.measure(|| Outcome::<()>::Err("a note on OUT_OF_MEMORY".into())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Other);
    assert_eq!(gpu_timing::Cuda::open(999).unwrap_err().kind(), ErrorKind::NoDevice);
}

#[test]
fn the_fastest_host_work_is_found() {
    let work = |&micros: &u64| if micros == 0 { Err("no time".into()) } else { spin(micros) };
    let race = Measurer::new(Host).unwrap().fastest([400, 0, 20, 100], work).unwrap();
    assert_eq!((*race.best(), race.times().count(), race.failures().count()), (20, 3, 1));
}

#[test]
fn the_host_is_among_the_devices() {
    assert_eq!(gpu_timing::devices().last().unwrap().backend, "host");
}
