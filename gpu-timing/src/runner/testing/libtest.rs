//! Test mode inside an ordinary `#[test]`.

use std::sync::Mutex;

use base::{Result, escape, lock};

use super::cases::cases;
use super::verdict::Verdict;
use crate::registry::Entry;
use crate::runner::console;
use crate::suite::{Definition, Here, Kind, Suite};

/// Runs the `#[gpu_test]` that was registered from this place, on every device.
///
/// # Panics
/// If it fails on any.
pub fn run_in_libtest(module: &str, name: &str, line: u32) {
    let is_it = |entry: &&Entry| (entry.kind, entry.module, entry.name, entry.line) == (Kind::Test, module, name, line);
    let functions: Result<Vec<_>> =
        inventory::iter::<Entry>().filter(is_it).map(|entry| entry.function().define()).collect();
    assert!(
        !functions.as_ref().is_ok_and(Vec::is_empty),
        "`{name}` was not registered: inventory does not support this platform"
    );
    run(functions);
}

/// Runs every benchmark once, on every device.
///
/// # Panics
/// If any fails.
pub fn run_benchmarks_in_libtest() {
    run(Suite::registered().catalog(Kind::Benchmark).map(|groups| groups.into_iter().flatten().collect()));
}

fn run(functions: Result<Vec<Definition>>) {
    // libtest runs tests on many threads, and they would share each device's one queue.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    let cases =
        functions.and_then(|functions| cases(functions, None, &mut |backend| Ok(device::backends::discover(backend))));
    let (mut suite, mut failures) = (Suite::registered(), Vec::new());
    for case in cases.unwrap_or_else(|error| panic!("{error}")) {
        // libtest hides what a passing test prints with macros, and cannot be told that it was skipped.
        let tell = |label, text: &str| console::note(&format!("{label} {}: {}\n", case.name(), escape::terminal(text)));
        match case.run(&mut |job| Here(&mut suite.functions).call(job).0) {
            Verdict::Passed(pass) => {
                println!("{} took {pass}", case.name());
                if let Some(skipped) = &pass.skipped {
                    tell("PARTLY SKIPPED", skipped);
                }
            }
            Verdict::Ignored(reason) => tell("SKIPPED", &reason),
            Verdict::Deviated(reason) => tell("KNOWN DEVIATION", &reason),
            Verdict::Failed(cause) => {
                failures.push(format!("{} failed {}", case.name(), escape::terminal_lines(&cause, "  ")))
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
