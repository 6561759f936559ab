//! `--html` on a benchmark program.

use end_to_end::{program, run};

#[test]
fn the_page_has_the_results_and_any_comparison() {
    let folder = tempfile::tempdir().unwrap();
    let page = |flags: &[&str]| {
        let mut command = program!("compare-scenarios");
        command.current_dir(&folder).env("GPU_TIMING_HOME", folder.path());
        run(command.args(["-b", "steady", "--timeout", "0.2", "--html", "page.html"]).args(flags), 0);
        std::fs::read_to_string(folder.path().join("page.html")).unwrap()
    };
    let first = page(&["--save-baseline", "first"]);
    assert!(first.contains("<h2>steady</h2>") && first.contains("2 states measured"));
    assert!(!first.contains("<h2>Comparison</h2>"));
    let second = page(&["--baseline", "first", "--threshold", "90%"]);
    assert!(second.contains("<h2>steady</h2>") && second.contains("No regression at a threshold of 90%"));
}
