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

/// Raised when a message changes so that another release would misread it. `Hello` and the prefix
/// never change, so that two builds can always find out that they differ.
pub(super) const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Hello,
    Outline,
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
    /// How many of the run's other workers have a context open.
    pub siblings: usize,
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
            siblings: 0,
        }
    }
}

/// One benchmark function of a build.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::runner) struct Outline {
    pub name: String,
    pub backend: String,
    /// Every declared value of every axis.
    pub values: Vec<Coordinate>,
}

impl Outline {
    pub fn of(catalog: &[Vec<Listed>]) -> Vec<Self> {
        let outline = |listed: &Listed| {
            let cells = listed.dimensions.iter().flat_map(|it| it.rows.iter().flat_map(|row| it.axes.iter().zip(row)));
            let values =
                cells.map(|(axis, value)| Coordinate { axis: axis.name.into(), kind: axis.kind, value: value.clone() });
            Self { name: listed.entry.name.into(), backend: listed.entry.backend.into(), values: values.collect() }
        };
        catalog.iter().flatten().map(outline).collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Reply {
    Hello {
        protocol: u32,
        release: String,
    },
    Outline(Result<Vec<Outline>, String>),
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
    serde_json::to_writer(&mut line as &mut dyn Write, message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// The messages, until the other side ends or says something that makes no sense.
pub(super) fn messages<T: DeserializeOwned>(from: impl io::Read) -> impl Iterator<Item = T> {
    let lines = io::BufReader::new(from).split(b'\n').map_while(Result::ok);
    let texts = lines.filter_map(|line| Some(String::from_utf8_lossy(&line).split_once(PREFIX)?.1.to_owned()));
    texts.map_while(|text| serde_json::from_str(&text).ok())
}
