//! A supervisor's end of one worker.

use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use base::{Result, error};

use super::Here;
use super::protocol::{self, Reply, Request};
use crate::suite::Function;

/// Has a function run on another thread.
pub type Spawn = fn(Box<dyn FnOnce() + Send>) -> std::io::Result<()>;

type MakeFunctions = Arc<dyn Fn() -> Vec<Function<'static>> + Send + Sync>;

/// How a worker is started.
#[derive(Clone)]
pub enum Worker {
    Process {
        command: Arc<dyn Fn() -> Command + Send + Sync>,
        /// What to do if it cannot be started.
        remedy: &'static str,
    },
    /// A thread that makes its own functions. It contains no crash, but leaves the caller free to save and to stop.
    Thread { functions: MakeFunctions, spawn: Spawn },
}

pub(super) struct Link {
    to: To,
    replies: Receiver<serde_json::Result<Reply>>,
}

enum To {
    Process(Child, ChildStdin),
    Thread(Sender<Request>),
}

pub(super) enum Heard {
    Reply(Reply),
    Nothing,
    Unreadable(serde_json::Error),
    /// The worker ended, in the way that this says.
    Ended(String),
}

impl Link {
    pub fn to(worker: &Worker) -> Result<Self> {
        match worker {
            Worker::Process { command, remedy } => Self::process(command(), remedy),
            Worker::Thread { functions, spawn } => Self::thread(functions.clone(), *spawn),
        }
    }

    fn process(mut command: Command, remedy: &str) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(|cause| {
            error!("{} could not be started as a worker: {cause}; {remedy}", command.get_program().display())
                .caused_by(cause)
        })?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (forward, replies) = mpsc::channel();
        std::thread::spawn(move || protocol::messages(stdout).try_for_each(|reply| forward.send(reply)).is_ok());
        Ok(Self { to: To::Process(child, stdin), replies })
    }

    fn thread(functions: MakeFunctions, spawn: Spawn) -> Result<Self> {
        let ((requests, received), (forward, replies)) = (mpsc::channel(), mpsc::channel());
        let serve = move || {
            let mut functions = functions();
            let _ = received.into_iter().try_for_each(|request| forward.send(Ok(Here(&mut functions).answer(request))));
        };
        spawn(Box::new(serve)).map_err(|cause| error!("no thread for the benchmarks: {cause}"))?;
        Ok(Self { to: To::Thread(requests), replies })
    }

    /// If the worker has ended, `listen` says so.
    pub fn send(&mut self, request: Request) {
        match &mut self.to {
            To::Process(_, stdin) => drop(protocol::send(stdin, &request)),
            To::Thread(requests) => drop(requests.send(request)),
        }
    }

    pub fn listen(&mut self, patience: Duration) -> Heard {
        match (self.replies.recv_timeout(patience), &mut self.to) {
            (Ok(reply), _) => reply.map_or_else(Heard::Unreadable, Heard::Reply),
            (Err(RecvTimeoutError::Timeout), _) => Heard::Nothing,
            (Err(RecvTimeoutError::Disconnected), To::Thread(_)) => Heard::Ended("a panic".into()),
            (Err(RecvTimeoutError::Disconnected), To::Process(child, _)) => {
                // A process that is already ending keeps its own status.
                let _ = child.kill();
                Heard::Ended(child.wait().map_or_else(|error| error.to_string(), |status| status.to_string()))
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let To::Process(child, _) = &mut self.to {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
