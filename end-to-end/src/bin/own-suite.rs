//! A program that uses the library alone, with no attribute and no `main!()`. It prints a line for each state.

use std::process::Command;

use gpu_timing::cudarc::driver::PushKernelArg;
use gpu_timing::{Bench, Cuda, DoubtKind, Host, Outcome, Settings, Suite};

fn main() -> Outcome {
    let mut suite = Suite::new();
    suite
        .add("fate", |bench: &mut Bench<Host>, state| match state.get("of")? {
            "abort" => std::process::abort(),
            "hang" => loop {
                std::thread::park();
            },
            _ => bench.run(|| Ok(std::process::id())),
        })
        .axis("of", ["abort", "fine", "hang", "fine again"])
        .settings(brief());
    match std::env::args().nth(1).as_deref() {
        Some("worker") => suite.serve(),
        Some("graph") => return graph_beside_an_application(),
        _ => {}
    }
    let program = std::env::current_exe()?;
    suite.workers(move || {
        let mut command = Command::new(&program);
        command.arg(if std::env::args().any(|it| it == "forgetful") { "forgetful" } else { "worker" });
        command
    });
    if std::env::args().any(|it| it == "repeats") {
        let run = suite.repeats(2).run()?;
        let counts = run.states().filter_map(|state| Some(state.measurement()?.process_count()));
        println!("{:?}", counts.collect::<Vec<_>>());
        return Ok(());
    }
    for state in suite.run()?.states() {
        println!("{}: {}", state.id(), state.failure().unwrap_or("measured"));
    }
    Ok(())
}

fn brief() -> Settings {
    let mut settings = Settings::default();
    settings.parameters.insert("max-time".into(), 0.02);
    settings.hang_timeout = 3.0;
    settings
}

/// Asks for a graph's time in a process that is not a worker, and prints what became of it.
fn graph_beside_an_application() -> Outcome {
    let gpu = Cuda::open(std::env::args().nth(2).unwrap_or_default().parse()?)?;
    let source = r#"extern "C" __global__ void increment(unsigned long long* count) { ++*count; }"#;
    let (kernel, mut count) = (gpu.compile_kernel(source, "increment")?, gpu.stream().alloc_zeros::<u64>(1)?);
    let mut settings = brief();
    settings.graph = true;
    let times = gpu_timing::measure_with(&gpu, &settings, || {
        assert!(gpu.context().is_event_tracking(), "event tracking is off for all threads");
        // SAFETY: that is the kernel's one argument.
        Ok(unsafe { gpu.stream().launch_builder(&kernel).arg(&mut count).launch(end_to_end::spin::ONE_THREAD) }?)
    })?;
    let note = times.doubts.iter().find(|doubt| doubt.kind == DoubtKind::NoGraph);
    println!("graph: {}; {}", times.graph.is_some(), note.map(ToString::to_string).unwrap_or_default());
    // The context is still fit for use.
    gpu.stream().clone_dtoh(&count)?;
    Ok(())
}
