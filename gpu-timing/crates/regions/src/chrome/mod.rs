//! A timeline in Chrome's trace JSON, written as it happens.

mod file;

use std::fmt;
use std::fs::File;
use std::io::{self, Write};

use base::files::sink::Sink;
use base::{Result, error};
use serde_json::json;

use self::file::GrowingFile;
use crate::live::trace::TraceSink;

const ENDING: &[u8] = b"\n]}\n";
const BUFFER_BYTES: usize = 1 << 16;

enum Destination {
    File(GrowingFile),
    /// It cannot be written over, so it has no ending until the profile finishes.
    Stream(Box<dyn Write + Send>),
}

pub(crate) struct ChromeTrace {
    to: Destination,
    waiting: Vec<u8>,
    record: Vec<u8>,
    name: String,
    process: u32,
    links: u64,
    /// After a failure, nothing more is written.
    written: io::Result<()>,
}

/// From integers, so that no digit is lost however long the run.
struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl ChromeTrace {
    pub fn create(sink: Sink, process: u32, process_name: &str) -> Result<Self> {
        let first =
            json!({"ph": "M", "name": "process_name", "pid": process, "tid": 0, "args": {"name": process_name}});
        let mut waiting = format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}").into_bytes();
        let (name, to) = match &sink {
            Sink::Stdout => ("stdout".into(), Ok(Destination::Stream(Box::new(io::stdout())))),
            Sink::Stderr => ("stderr".into(), Ok(Destination::Stream(Box::new(io::stderr())))),
            Sink::Special(path) => {
                (path.display().to_string(), File::create(path).map(|file| Destination::Stream(Box::new(file))))
            }
            Sink::File(path) => {
                let grow = |file| GrowingFile::new(file, &std::mem::take(&mut waiting), ENDING);
                (path.display().to_string(), File::create(path).and_then(grow).map(Destination::File))
            }
        };
        let to = to.map_err(|cause| error!("{name} cannot be written: {cause}"))?;
        Ok(Self { to, waiting, record: Vec::new(), name, process, links: 0, written: Ok(()) })
    }

    fn add(&mut self, write: &dyn Fn(&mut Vec<u8>) -> io::Result<()>) {
        self.record.clear();
        self.record.extend(b",\n");
        write(&mut self.record).expect("writing to memory does not fail");
        match &self.to {
            Destination::File(file) => file.lay_out(&mut self.waiting, &self.record),
            Destination::Stream(_) => self.waiting.extend_from_slice(&self.record),
        }
        if self.waiting.len() >= BUFFER_BYTES {
            self.flush();
        }
    }
}

impl TraceSink for ChromeTrace {
    fn name_track(&mut self, track: u32, name: &str) {
        let event =
            json!({"ph": "M", "name": "thread_name", "pid": self.process, "tid": track, "args": {"name": name}});
        self.add(&|to| write!(to, "{event}"));
    }

    fn slice(&mut self, track: u32, name: &str, category: &'static str, start_ns: u64, end_ns: u64) {
        let (process, start, length) = (self.process, Microseconds(start_ns), Microseconds(end_ns - start_ns));
        self.add(&|to| {
            write!(
                to,
                r#"{{"ph":"X","cat":"{category}","pid":{process},"tid":{track},"ts":{start},"dur":{length},"name":"#
            )?;
            serde_json::to_writer(&mut *to as &mut dyn Write, name)?;
            to.write_all(b"}")
        });
    }

    fn link(&mut self, from: (u32, u64), to: (u32, u64)) {
        self.links += 1;
        let (process, id) = (self.process, self.links);
        // `bp` ties the arrow's head to the slice that it is in, and not to the next.
        for (phase, (track, ns)) in [(r#""s""#, from), (r#""f","bp":"e""#, to)] {
            let at = Microseconds(ns);
            self.add(&|to| {
                write!(
                    to,
                    r#"{{"ph":{phase},"cat":"link","name":"launch","id":{id},"pid":{process},"tid":{track},"ts":{at}}}"#
                )
            });
        }
    }

    fn flush(&mut self) {
        if self.written.is_ok() {
            self.written = match &mut self.to {
                Destination::File(file) => file.append(&self.waiting),
                Destination::Stream(to) => to.write_all(&self.waiting).and_then(|()| to.flush()),
            };
        }
        self.waiting.clear();
    }

    fn finish(&mut self) -> Result<()> {
        if let Destination::Stream(_) = self.to {
            self.waiting.extend(ENDING);
        }
        self.flush();
        if let (Destination::File(file), Ok(())) = (&mut self.to, &self.written) {
            self.written = file.finish();
        }
        self.written.as_ref().map_err(|cause| error!("the trace {} is incomplete: {cause}", self.name)).copied()
    }
}
