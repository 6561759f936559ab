//! What a runner and its worker say to each other, as lines of JSON.

use std::io::{self, BufRead, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::device::Discovery;
use crate::measure::{Finished, Mode};
use crate::registry::{Kind, Listed};
use crate::results::{Coordinate, Device, Settings};

/// Starts each message. Whatever a library prints before `main` can redirect it is passed over.
const PREFIX: &str = "\x01gpu-timing ";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Discover(String),
    Run(Box<Job>),
}

/// One state. It names things, and does not number them, so that any build can run it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(in crate::runner) struct Job {
    pub kind: Kind,
    pub name: String,
    pub backend: String,
    pub device_index: usize,
    pub point: Vec<Coordinate>,
    pub mode: Mode,
    pub settings: Settings,
}

impl Job {
    pub fn new(listed: &Listed, device: &Device, point: Vec<Coordinate>, mode: Mode) -> Self {
        Self {
            kind: listed.entry.kind,
            name: listed.entry.full_name(),
            backend: listed.entry.backend.to_owned(),
            device_index: device.info.index,
            point,
            mode,
            settings: listed.settings.clone(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Found(Discovery),
    /// The job has finished another round since the last message.
    Progress,
    Ran {
        finished: Finished,
        /// The worker's device is unusable, so the worker must be replaced.
        poisoned: bool,
    },
}

pub(super) fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = PREFIX.as_bytes().to_vec();
    serde_json::to_writer(&mut line, message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// The messages, until the other side ends or says something that makes no sense.
pub(super) fn messages<T: DeserializeOwned>(from: impl io::Read) -> impl Iterator<Item = T> {
    let lines = io::BufReader::new(from).split(b'\n').map_while(Result::ok);
    let texts = lines.filter_map(|line| Some(String::from_utf8_lossy(&line).split_once(PREFIX)?.1.to_owned()));
    texts.map_while(|text| serde_json::from_str(&text).ok())
}
