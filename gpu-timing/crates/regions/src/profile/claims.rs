//! Keeps two processes of one job from writing the same files, which would lose the figures of all but the last.

use std::path::Path;
use std::time::Duration;

use base::{Claim, Result, Sink, bail};

const REMEDY: &str = "put `%r` (the rank) or `%p` (the process id) in the path";
/// The ranks of one job start within this time of each other. An older file is an earlier job's.
const ONE_JOB: Duration = Duration::from_secs(60);

/// The files are this process's for as long as it holds the claims.
pub(super) fn take(json: Option<&Sink>, trace: Option<&Sink>, rank: Option<u32>) -> Result<Vec<Claim>> {
    // A lock cannot show a rank that has ended already, and some clusters' file systems have no locks.
    if let Some((path, rank)) = json.and_then(Sink::file).zip(rank)
        && let Some(other) = recent_rank(path).filter(|&other| other != rank)
    {
        bail!("{} has just been written by rank {other}, and this is rank {rank}: {REMEDY}", path.display());
    }
    let files = json.into_iter().chain(trace).filter_map(Sink::file);
    files.filter_map(|path| Claim::new(path, REMEDY).transpose()).collect()
}

fn recent_rank(path: &Path) -> Option<u32> {
    // A file server's clock may be ahead of ours.
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    let text = (age < ONE_JOB).then(|| std::fs::read_to_string(path))?.ok()?;
    text.parse::<serde_json::Value>().ok()?["rank"].as_u64()?.try_into().ok()
}
