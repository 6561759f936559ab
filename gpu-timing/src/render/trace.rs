//! A timeline in Chrome's trace JSON, written as it happens.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use serde_json::json;

use super::sink::Sink;
use crate::error::{Result, error};
use crate::region::live::trace::TraceSink;

pub(crate) struct ChromeTrace {
    to: BufWriter<Box<dyn Write + Send>>,
    name: String,
    process: u32,
    /// After a failure, nothing more is written.
    written: io::Result<()>,
}

impl ChromeTrace {
    pub fn create(sink: Sink, process: u32, process_name: &str) -> Result<Self> {
        let (name, to): (_, Box<dyn Write + Send>) = match sink {
            Sink::Stdout => ("stdout".into(), Box::new(io::stdout())),
            Sink::Stderr => ("stderr".into(), Box::new(io::stderr())),
            Sink::File(path) | Sink::Special(path) => {
                let file =
                    File::create(&path).map_err(|cause| error!("{} cannot be written: {cause}", path.display()))?;
                (path.display().to_string(), Box::new(file))
            }
        };
        let mut to = BufWriter::with_capacity(1 << 16, to);
        let first =
            json!({"ph": "M", "name": "process_name", "pid": process, "tid": 0, "args": {"name": process_name}});
        let written = write!(to, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}");
        Ok(Self { to, name, process, written })
    }

    fn write(&mut self, write: impl FnOnce(&mut BufWriter<Box<dyn Write + Send>>) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut self.to);
        }
    }
}

impl TraceSink for ChromeTrace {
    fn name_track(&mut self, track: u32, name: &str) {
        let event =
            json!({"ph": "M", "name": "thread_name", "pid": self.process, "tid": track, "args": {"name": name}});
        self.write(|to| write!(to, ",\n{event}"));
    }

    fn slice(&mut self, track: u32, name: &str, category: &'static str, start_ns: u64, end_ns: u64) {
        let (process, ns) = (self.process, end_ns - start_ns);
        self.write(|to| {
            write!(to, ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"pid\":{process},\"tid\":{track},")?;
            // Microseconds, from integers, so that no digit is lost however long the run.
            write!(
                to,
                "\"ts\":{}.{:03},\"dur\":{}.{:03},\"name\":",
                start_ns / 1000,
                start_ns % 1000,
                ns / 1000,
                ns % 1000
            )?;
            serde_json::to_writer(&mut *to, name)?;
            to.write_all(b"}")
        });
    }

    fn finish(&mut self) -> Result<()> {
        self.write(|to| to.write_all(b"\n]}\n").and_then(|()| to.flush()));
        self.written.as_ref().map_err(|cause| error!("the trace {} is incomplete: {cause}", self.name)).copied()
    }
}
