//! A recording, and where its figures go.

use std::io::Write;
use std::sync::Mutex;

use base::files::claim::Claim;
use base::files::sink::Sink;
use base::record::ProfileReport;
use base::{Result, lock};

use super::paths::Identity;
use crate::live::Recording;

pub(super) struct Outputs {
    pub recording: Recording,
    pub identity: Identity,
    pub table: bool,
    pub json: Option<Sink>,
    /// Given up when the files are complete, since an exit drops nothing.
    pub claims: Mutex<Vec<Claim>>,
    /// Locked while the files are written, so that no save follows the last.
    pub finished: Mutex<Option<Result<ProfileReport>>>,
}

impl Outputs {
    pub fn snapshot(&self) -> ProfileReport {
        self.identity.sign(self.recording.snapshot())
    }

    /// Writes the figures so far.
    pub fn save(&self) -> Result<()> {
        let finished = lock(&self.finished);
        if finished.is_none() {
            self.recording.flush_trace();
            // A stream would get one document after another.
            if let Some(json @ Sink::File(_)) = &self.json {
                write(json, &self.snapshot())?;
            }
        }
        Ok(())
    }

    /// A second call gives what the first did.
    pub fn finish(&self) -> Result<ProfileReport> {
        let finish = || {
            let (report, traced) = self.recording.finish();
            let report = self.identity.sign(report);
            let saved = self.json.as_ref().map_or(Ok(()), |json| write(json, &report));
            lock(&self.claims).clear();
            if self.table {
                // In one write, so that ranks that share a terminal do not interleave. If it is closed, nobody can be
                // told.
                let _ = std::io::stderr().write_all(format!("\n{report}").as_bytes());
            }
            saved.and(traced).map(|()| report)
        };
        lock(&self.finished).get_or_insert_with(finish).clone()
    }
}

fn write(json: &Sink, report: &ProfileReport) -> Result<()> {
    json.write(|to| {
        serde_json::to_writer_pretty(&mut *to, report)?;
        writeln!(to)
    })
}
