//! What a profile leaves when its process exits, is killed or forks.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use end_to_end::regions::{Trace, calls};
use end_to_end::{program, run};
use gpu_timing::{Outcome, ProfileReport};

fn ending(how: &str, folder: &Path) -> Command {
    let mut command = program!("ending-program");
    command.arg(how).current_dir(folder).env("GPU_TIMING_JSON", "profile.json").env("GPU_TIMING_TRACE", "trace.json");
    command
}

fn saved(folder: &Path, name: &str) -> Outcome<ProfileReport> {
    Ok(serde_json::from_slice(&std::fs::read(folder.join(name))?)?)
}

fn traced(folder: &Path, name: &str) -> Outcome<usize> {
    Ok(Trace::read(&folder.join("trace.json"))?.named("host", name).len())
}

/// Checks that the signal has its default effect.
fn kill(mut child: Child, signal: i32) -> Outcome {
    // SAFETY: the child has not been waited for, so the id is still its own.
    unsafe { libc::kill(child.id().try_into()?, signal) };
    assert_eq!(child.wait()?.signal(), Some(signal));
    Ok(())
}

#[test]
fn an_exit_completes_the_files_and_keeps_its_status() -> Outcome {
    for how in ["exit", "exit-on-a-thread"] {
        let folder = tempfile::tempdir()?;
        assert_eq!(run(&mut ending(how, folder.path()), 3).stderr.matches("GPU timings").count(), 1);
        let report = saved(folder.path(), "profile.json")?;
        assert_eq!((report.unfinished, calls(&report)), (false, vec![("step".into(), 100)]));
        assert_eq!((traced(folder.path(), "step")?, folder.path().read_dir()?.count()), (100, 2));
    }
    Ok(())
}

#[test]
fn a_second_process_or_rank_with_the_same_path_is_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut first = ending("run-on", folder.path()).env("PMI_RANK", "0").stdout(Stdio::piped()).spawn()?;
    BufReader::new(first.stdout.take().unwrap()).read_line(&mut String::new())?;
    let beside = ending("exit", folder.path()).output()?;
    kill(first, libc::SIGKILL)?;
    assert!(String::from_utf8(beside.stderr)?.contains("is being written by another running program: put `%r`"));

    let after = run(ending("exit", folder.path()).env("PMI_RANK", "1"), 1).stderr;
    assert!(after.contains("written by rank 0, and this is rank 1"), "{after}");
    assert_eq!(saved(folder.path(), "profile.json")?.rank, Some(0));
    // The same rank may run again, and any rank may replace an earlier job's file.
    run(ending("exit", folder.path()).env("PMI_RANK", "0"), 3);
    let earlier = std::time::SystemTime::now() - Duration::from_secs(600);
    std::fs::File::open(folder.path().join("profile.json"))?.set_modified(earlier)?;
    run(ending("exit", folder.path()).env("PMI_RANK", "1"), 3);
    Ok(())
}

/// The limit is the process's, so it is reached in a process of its own.
#[test]
fn run_time_names_past_the_limit_share_a_row() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert!(run(&mut ending("exit-after-many-names", folder.path()), 3).stderr.contains("4096 run-time names"));
    let calls = calls(&saved(folder.path(), "profile.json")?);
    assert!(
        calls.contains(&("4095".into(), 1))
            && calls.last().is_some_and(|(path, calls)| path.ends_with("(other names)") && *calls == 904)
    );
    Ok(())
}

#[test]
fn a_job_that_is_killed_leaves_its_figures_so_far() -> Outcome {
    let start = |signal| {
        let folder = tempfile::tempdir()?;
        Outcome::Ok((ending("hang", folder.path()).spawn()?, folder, signal))
    };
    for job in [libc::SIGTERM, libc::SIGKILL].map(start) {
        let ((child, folder, signal), began) = (job?, Instant::now());
        while !saved(folder.path(), "profile.json").is_ok_and(|it| !it.regions.is_empty())
            && began.elapsed().as_secs() < 30
        {
            std::thread::sleep(Duration::from_millis(20));
        }
        kill(child, signal)?;
        let report = saved(folder.path(), "profile.json")?;
        assert_eq!((report.unfinished, calls(&report)), (true, vec![("step".into(), 100)]));
        assert!(report.to_string().contains("so far"));
        assert_eq!(traced(folder.path(), "step")?, 100);
    }
    Ok(())
}

#[test]
fn a_kill_in_mid_flow_leaves_a_whole_trace_and_no_earlier_runs_file() -> Outcome {
    let (folder, mut slices) = (tempfile::tempdir()?, 0);
    run(&mut ending("exit", folder.path()), 3);
    for millis in (0..100).step_by(10) {
        let mut child = ending("run-on", folder.path()).stdout(Stdio::piped()).spawn()?;
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new())?;
        std::thread::sleep(Duration::from_millis(millis));
        let process = child.id();
        kill(child, libc::SIGKILL)?;
        let report = saved(folder.path(), "profile.json")?;
        assert_eq!((report.process, report.unfinished), (process, true));
        slices += traced(folder.path(), "step")?;
    }
    assert!(slices > 0);
    Ok(())
}

#[test]
fn a_forked_child_leaves_the_parents_files_alone() -> Outcome {
    let folder = tempfile::tempdir()?;
    assert_eq!(run(&mut ending("fork", folder.path()), 0).stderr.matches("GPU timings").count(), 1);
    assert_eq!(calls(&saved(folder.path(), "profile.json")?), [("step".into(), 100), ("around".into(), 1)]);
    assert_eq!([traced(folder.path(), "step")?, traced(folder.path(), "around")?], [100, 1]);
    assert_eq!(calls(&saved(folder.path(), "child.json")?), [("child".into(), 1)]);
    Ok(())
}
