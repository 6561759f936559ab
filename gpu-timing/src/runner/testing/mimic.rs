//! Test mode under `harness = false`, with libtest's flags and output.

use std::ffi::OsString;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Arguments, Completion, FormatSetting, Trial};

use super::cases::{Case, Verdict, cases};
use crate::error::{Result, bail, lock};
use crate::registry::{Kind, catalog};
use crate::render::{escape, units};
use crate::results::{Settings, Status};
use crate::runner::sweep::EMPTY_REGISTRY;
use crate::runner::worker::Supervisor;
use crate::runner::{FAILED, console};

/// Returns the exit status.
pub(in crate::runner) fn run(arguments: Vec<OsString>) -> Result<u8> {
    let (tests, benchmarks) = (catalog(Kind::Test)?, catalog(Kind::Benchmark)?);
    if tests.is_empty() && benchmarks.is_empty() {
        bail!("this program has no `#[gpu_test]` or `#[gpu_benchmark]` function.\n{EMPTY_REGISTRY}");
    }
    let has = |flag: &str| arguments.iter().any(|argument| argument == flag);
    if !benchmarks.is_empty() && !has("--test") && !has("--list") && std::env::var_os("NEXTEST").is_none() {
        console::note(
            "note: this is test mode, which runs each benchmark once. `--bench` measures them, and has flags of its own.\n",
        );
    }
    let mut arguments =
        Arguments::from_iter(arguments.into_iter().filter(|argument| argument != "--test" && argument != "--bench"));
    // Cases share the devices, and their times are shown.
    arguments.test_threads = Some(1);

    let mut supervisor = Supervisor::new(true);
    let functions = tests.into_iter().chain(benchmarks).flatten().collect();
    let cases = cases(functions, |backend| supervisor.discover(backend, Settings::default().hang_timeout))?;
    let supervisor = Arc::new(Mutex::new(supervisor));
    let trials = cases.into_iter().map(|case| trial(case, &arguments, supervisor.clone())).collect();
    Ok(if libtest_mimic::run(&arguments, trials).has_failed() { FAILED } else { 0 })
}

fn trial(case: Case, arguments: &Arguments, supervisor: Arc<Mutex<Supervisor>>) -> Trial {
    // Only a case that ignores itself as it runs can show why, but nextest would show that as passed.
    // So nextest, which lists first, is told by the flag.
    let is_ignored = matches!(case.obstacle, Some(Verdict::Ignored(_)));
    let is_forced = is_ignored && (arguments.ignored || arguments.include_ignored);
    let shows_time = !arguments.quiet && matches!(arguments.format, None | Some(FormatSetting::Pretty));
    let trial = Trial::ignorable_test(case.name(), move || {
        let run = |job| match lock(&supervisor).run(job, &mut || ControlFlow::Continue(())) {
            Ok(finished) => finished.expect("nothing gives up on a test"),
            Err(error) => Status::Failed(error.to_string()).into(),
        };
        match case.run(run) {
            Verdict::Passed(time) => {
                if let Some(device) = case.device.filter(|_| shows_time) {
                    let _ = write!(
                        std::io::stdout(),
                        "{} on {} ... ",
                        units::time(time.as_secs_f64()),
                        escape::terminal(&device.info.name)
                    );
                }
                Ok(Completion::Completed)
            }
            Verdict::Ignored(reason) if !is_forced => Ok(Completion::ignored_with(escape::terminal(&reason))),
            Verdict::Ignored(cause) | Verdict::Failed(cause) => Err(escape::terminal_lines(&cause, "").into()),
        }
    });
    trial.with_ignored_flag(is_ignored && (arguments.list || arguments.ignored))
}
