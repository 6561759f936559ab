//! A profile that is on, with its outputs.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use super::paths::Identity;
use super::{ProfileBuilder, options};
use crate::error::{Result, error};
use crate::region::live::Recording;
use crate::region::live::trace::TraceSink;
use crate::region::record::ProfileReport;
use crate::render::sink::Sink;
use crate::render::trace::ChromeTrace;

pub(super) struct Running {
    recording: Recording,
    identity: Identity,
    table: bool,
    json: Option<Sink>,
}

impl Running {
    pub fn start(builder: ProfileBuilder) -> Result<Option<Self>> {
        let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
        let Some(settings) = options::resolve(builder, variable)? else { return Ok(None) };
        let identity = Identity::find(variable);
        let sink = |path: Option<PathBuf>, what: &str, other: &Option<Sink>| {
            let sink = path.map(|path| Sink::new(&identity.expand(&path)?, other.iter()));
            sink.transpose().map_err(|cause| error!("the profile's {what}: {cause}"))
        };
        let json = sink(settings.json, "JSON file (GPU_TIMING_JSON)", &None)?;
        let trace = sink(settings.trace, "trace (GPU_TIMING_TRACE)", &json)?;
        let open = |sink: Sink| -> Result<Box<dyn TraceSink>> {
            Ok(Box::new(ChromeTrace::create(sink, identity.process, &identity.to_string())?))
        };
        let budget = settings.budget_percent.map(|percent| percent / 100.0);
        let recording = Recording::start(budget, || trace.map(open).transpose())?;
        Ok(Some(Self { recording, identity, table: settings.table, json }))
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.identity.sign(self.recording.snapshot())
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.recording.last(name)
    }

    pub fn reset(&self) {
        self.recording.reset();
    }

    pub fn finish(self) -> Result<ProfileReport> {
        let (report, traced) = self.recording.finish();
        let report = self.identity.sign(report);
        if self.table {
            // In one write, so that ranks that share a terminal do not interleave. If it is closed, nobody can be told.
            let _ = std::io::stderr().write_all(format!("\n{report}").as_bytes());
        }
        let write = |to: &mut dyn Write| {
            serde_json::to_writer_pretty(&mut *to, &report)?;
            writeln!(to)
        };
        self.json.map_or(Ok(()), |json| json.write(write)).and(traced).map(|()| report)
    }
}
