//! A fault fails one state. The states run in workers, which this program's `main` starts as [`suite`].

use gpu_timing::{Bench, Outcome, Suite, gpu_test};

use super::api::Wgpu;
use super::api::wgpu::{BufferUsages, Features};
use super::rig::{Churn, brief, buffer, name_of};

/// A worker has this variable, set to the module whose suite it serves.
pub const WORKER: &str = "SERVE_FAULTS";

/// Each with words of its failure.
const CASES: [(&str, &str); 7] = [
    ("set-up", "Invalid usage"),
    ("work", "Invalid usage"),
    ("check", "Invalid usage"),
    ("size", "maximum buffer size"),
    ("lost", "lost"),
    ("lost on request", "lost"),
    ("sound", ""),
];

fn faulty(bench: &mut Bench<Wgpu>, case: &str) -> Outcome {
    let gpu = match case {
        "lost on request" => bench.device().with(Features::empty(), Default::default())?,
        _ => bench.device(),
    };
    let (churn, mut calls) = (Churn::new(&gpu)?, 0);
    let fault_at = |moment: &str| match case {
        "size" if moment == "set-up" => drop(buffer(&gpu, u64::MAX - 3, BufferUsages::STORAGE)),
        "lost" | "lost on request" if moment == "work" => gpu.device().destroy(),
        _ if case == moment => drop(buffer(&gpu, 4, BufferUsages::empty())),
        _ => {}
    };
    fault_at("set-up");
    bench.on(&gpu).run(|| {
        calls += 1;
        fault_at(if calls == 5 { "work" } else { "" });
        Ok(churn.recorded(1))
    })?;
    fault_at("check");
    Ok(())
}

pub fn suite() -> Suite<'static> {
    let mut suite = Suite::new();
    suite
        .add("faulty", |bench, state| faulty(bench, state.get("case")?))
        .axis("case", CASES.map(|it| it.0))
        .settings(brief());
    suite
}

#[gpu_test]
fn a_fault_fails_one_state(gpu: &Wgpu) -> Outcome {
    let (mut suite, program) = (suite(), std::env::current_exe()?);
    suite.devices(name_of(gpu)).workers(move || {
        let mut command = std::process::Command::new(&program);
        command.env(WORKER, module_path!());
        command
    });
    let run = suite.run()?;
    assert_eq!(run.states().count(), CASES.len());
    for (state, (_, words)) in run.states().zip(CASES) {
        let is_right = state.failure().map_or(words.is_empty(), |cause| !words.is_empty() && cause.contains(words));
        assert!(is_right, "{state:?}");
    }
    Ok(())
}
