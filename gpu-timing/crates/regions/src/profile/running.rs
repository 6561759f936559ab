//! A profile that is on.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base::files::sink::Sink;
use base::record::{ProfileReport, Timing};
use base::{Error, Result, error};
use device::api::tracer::TracerKind;

use super::outputs::Outputs;
use super::paths::Identity;
use super::{ProfileBuilder, claims, lifetime, options};
use crate::chrome::ChromeTrace;
use crate::live::{Method, OpenTrace, Recording, Ticker};

const BETWEEN_SAVES: Duration = Duration::from_secs(2);

pub(super) struct Running {
    saver: Option<Ticker>,
    outputs: Arc<Outputs>,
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
        let has_files = json.is_some() || trace.is_some();
        // A second profile in this process is refused below, for the better reason.
        let claims = if Recording::is_running() {
            Vec::new()
        } else {
            claims::take(json.as_ref(), trace.as_ref(), identity.rank)?
        };

        let (process, process_name) = (identity.process, identity.to_string());
        let open =
            |sink| -> OpenTrace { Box::new(move || Ok(Box::new(ChromeTrace::create(sink, process, &process_name)?))) };
        let tracer = (settings.timer == Timing::Cupti).then(cupti).transpose()?;
        let method =
            Method { budget: settings.budget_percent.map(|percent| percent / 100.0), tracer, keeps_outside: true };
        let recording = Recording::start(method, trace.map(open))?;

        let outputs = Arc::new(Outputs {
            recording,
            identity,
            table: settings.table,
            json,
            claims: Mutex::new(claims),
            finished: Mutex::new(None),
        });
        lifetime::watch(&outputs);
        let saver = has_files.then(|| {
            // At once, so that an earlier run's file never looks like this one's.
            outputs.save()?;
            // A later failure may pass. It is reported if the last write has it too.
            let outputs = outputs.clone();
            Ticker::start("gpu-timing saver", BETWEEN_SAVES, Box::new(move || drop(outputs.save())))
        });
        Ok(Some(Self { saver: saver.transpose()?, outputs }))
    }

    /// In a forked child, the profile is its parent's.
    pub fn is_ours(&self) -> bool {
        self.outputs.identity.process == std::process::id()
    }

    pub fn snapshot(&self) -> ProfileReport {
        self.outputs.snapshot()
    }

    pub fn last(&self, name: &str) -> Option<Duration> {
        self.outputs.recording.last(name)
    }

    pub fn reset(&self) {
        self.outputs.recording.reset();
    }

    pub fn finish(self) -> Result<ProfileReport> {
        drop(self.saver);
        self.outputs.finish()
    }
}

/// CUPTI, with errors that say how a profile does without it.
fn cupti() -> Result<TracerKind> {
    fn with_remedy(cause: Error) -> Error {
        error!("regions cannot be traced: {cause}, or set GPU_TIMING_TIMER=events").of_kind(cause.kind())
    }
    let start = |origin, listener| (device::backends::tracer()?.start)(origin, listener).map_err(with_remedy);
    Ok(TracerKind { start, ..device::backends::tracer().map_err(with_remedy)? })
}
