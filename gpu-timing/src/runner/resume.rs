//! `--resume`: carries on from a file's states.

use std::path::Path;

use base::{Result, bail};
use report::{Run, file};

use super::console;

/// Moves the states in the file at `path` into `run`, whose benchmarks have none yet. Benchmarks that
/// only the file has go after the run's own. A missing file is a run that has not begun.
pub(super) fn load(path: &Path, run: &mut Run) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let (saved, name) = (file::read(path)?, path.display());
    const REMEDY: &str = "run without `--resume`, or into another file";
    let Some(meta) = &saved.meta else { bail!("{name} was written by nvbench, and cannot be resumed: {REMEDY}") };
    if run.meta.as_ref().is_some_and(|own| own.shard != meta.shard) {
        bail!("{name} holds another `--shard`: {REMEDY}");
    }
    for device in saved.used_devices() {
        match run.device(device.id) {
            Some(here) if (&here.info.backend, &here.info.name) == (&device.info.backend, &device.info.name) => {}
            _ => bail!("{name} has results from {device}, which this machine does not have under that id: {REMEDY}"),
        }
    }
    let commit = run.meta.as_ref().and_then(|own| own.git_commit.as_ref());
    if let Some((then, now)) = meta.git_commit.as_ref().zip(commit).filter(|(then, now)| then != now) {
        console::warn(&format!("The states in {name} are from commit {then}, and the file will now say {now}."));
    }

    let (planned, mut matched) = (run.benchmarks.len(), Vec::new());
    for benchmark in saved.benchmarks {
        let index =
            (0..planned).find(|index| run.benchmarks[*index].name == benchmark.name && !matched.contains(index));
        let Some(own) = index.map(|index| &mut run.benchmarks[index]) else {
            run.benchmarks.push(benchmark);
            continue;
        };
        matched.extend(index);
        if benchmark.states.is_empty() {
            continue;
        }
        if !own.measures_like(&benchmark) {
            bail!("{name} has `{}` with other settings, and one entry must not mix them: {REMEDY}", own.name);
        }
        if !own.axes.iter().map(|axis| &axis.name).eq(benchmark.axes.iter().map(|axis| &axis.name)) {
            bail!("{name} has `{}` with other axes: {REMEDY}", own.name);
        }
        (own.axes, own.states) = (benchmark.axes, benchmark.states);
    }
    Ok(())
}
