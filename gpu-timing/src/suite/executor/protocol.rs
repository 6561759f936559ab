//! What a supervisor and its worker say to each other, as lines of JSON.

use std::io::{self, BufRead, Write};

use device::api::Discovery;
use measure::{Finished, Mode};
use report::Device;
use results::{Coordinate, Settings, StateId};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::suite::{Definition, Kind};

/// Starts each message. Whatever a library prints before `main` can redirect it is passed over.
const PREFIX: &str = "\x01gpu-timing ";

/// Raised when a message changes so that another release would misread it. `Hello` and the prefix
/// never change, so that two builds can always find out that they differ.
pub(crate) const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Request {
    Hello,
    Outline,
    Discover(String),
    Run(Box<Job>),
}

/// A state to run. It names things, and does not number them, so that any build can run it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "SentJob", into = "SentJob")]
pub struct Job {
    pub kind: Kind,
    pub state: StateId,
    pub mode: Mode,
    pub settings: Settings,
    /// How many of the run's other workers have a context open.
    pub siblings: usize,
    /// Which of the state's processes this is, from 0.
    pub repeat: usize,
}

impl Job {
    pub fn new(definition: &Definition, device: &Device, point: Vec<Coordinate>, mode: Mode) -> Self {
        let state = StateId::new(&definition.name, &device.info, point);
        Self { kind: definition.kind, state, mode, settings: definition.settings.clone(), siblings: 0, repeat: 0 }
    }
}

/// A [`Job`] as it is sent. serde's `flatten` would do this, but cannot carry an `i128`.
#[derive(Serialize, Deserialize)]
struct SentJob {
    kind: Kind,
    name: String,
    backend: String,
    device_index: usize,
    point: Vec<Coordinate>,
    mode: Mode,
    settings: Settings,
    siblings: usize,
    #[serde(default)]
    repeat: usize,
}

impl From<Job> for SentJob {
    fn from(Job { kind, state, mode, settings, siblings, repeat }: Job) -> Self {
        let StateId { benchmark: name, backend, device_index, point } = state;
        Self { kind, name, backend, device_index, point, mode, settings, siblings, repeat }
    }
}

impl From<SentJob> for Job {
    fn from(SentJob { kind, name, backend, device_index, point, mode, settings, siblings, repeat }: SentJob) -> Self {
        Self {
            kind,
            state: StateId { benchmark: name, backend, device_index, point },
            mode,
            settings,
            siblings,
            repeat,
        }
    }
}

/// One benchmark function of a build.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outline {
    pub name: String,
    pub backend: String,
    /// Every declared value of every axis.
    pub values: Vec<Coordinate>,
}

impl Outline {
    pub fn of(catalog: &[Vec<Definition>]) -> Vec<Self> {
        let outline = |definition: &Definition| {
            let cells =
                definition.dimensions.iter().flat_map(|it| it.rows.iter().flat_map(|row| it.axes.iter().zip(row)));
            let values = cells.map(|(axis, value)| axis.at(value));
            Self { name: definition.name.clone(), backend: definition.backend.into(), values: values.collect() }
        };
        catalog.iter().flatten().map(outline).collect()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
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

pub(crate) fn send(to: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = PREFIX.as_bytes().to_vec();
    serde_json::to_writer(&mut line as &mut dyn Write, message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// The messages, until the other side ends.
pub(crate) fn messages<T: DeserializeOwned>(from: impl io::Read) -> impl Iterator<Item = serde_json::Result<T>> {
    let lines = io::BufReader::new(from).split(b'\n').map_while(Result::ok);
    let texts = lines.filter_map(|line| Some(String::from_utf8_lossy(&line).split_once(PREFIX)?.1.to_owned()));
    texts.map(|text| serde_json::from_str(&text))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Whether `ours` says all that `released` does. It may say more, which the release passes over.
    fn covers(ours: &Value, released: &Value) -> bool {
        match (ours, released) {
            (Value::Object(ours), Value::Object(released)) => {
                released.iter().all(|(key, value)| ours.get(key).is_some_and(|own| covers(own, value)))
            }
            (Value::Array(ours), Value::Array(released)) => {
                ours.len() == released.len() && ours.iter().zip(released).all(|(own, value)| covers(own, value))
            }
            _ => ours == released,
        }
    }

    fn assert_read_and_said_alike<T: Serialize + DeserializeOwned>(lines: &str, count: usize) {
        let mut said = Vec::new();
        messages::<T>(lines.as_bytes()).for_each(|message| send(&mut said, &message.unwrap()).unwrap());
        let [ours, released] = [&said[..], lines.as_bytes()].map(|it| Vec::from_iter(messages(it).map(Result::unwrap)));
        assert_eq!(released.len(), count);
        assert!(covers(&Value::Array(ours), &Value::Array(released)), "{}", String::from_utf8_lossy(&said));
    }

    #[test]
    fn the_released_messages_are_read_and_said_alike() {
        assert_read_and_said_alike::<Request>(include_str!("../../../tests/files/release-0.1.0/requests.txt"), 3);
        assert_read_and_said_alike::<Reply>(include_str!("../../../tests/files/release-0.1.0/replies.txt"), 4);
    }
}
