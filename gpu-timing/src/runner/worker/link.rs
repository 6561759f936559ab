//! The runner's end of one worker: a process, or a thread for `--no-isolate`.

use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use super::protocol::{self, Reply, Request};
use super::{Executor, FLAG};
use crate::error::{Result, error};

/// As large as a main thread's, which is where a worker process runs benchmarks.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Link {
    to: To,
    replies: Receiver<Reply>,
}

enum To {
    Process(Child, ChildStdin),
    Thread(Sender<Request>),
}

pub(super) enum Heard {
    Reply(Reply),
    Nothing,
    /// The worker ended, in the way that this says.
    Ended(String),
}

impl Link {
    /// Starts `other`, or else this program.
    pub fn process(other: Option<&Path>) -> Result<Self> {
        let program = other.map_or_else(this_program, Path::to_owned);
        let spawned = Command::new(&program).arg(FLAG).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|cause| {
            let remedy = if other.is_some() { "give an executable file" } else { "try `--no-isolate`" };
            error!("{} could not be started as a worker: {cause}; {remedy}", program.display())
        })?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let (forward, replies) = mpsc::channel();
        std::thread::spawn(move || protocol::messages(stdout).try_for_each(|reply| forward.send(reply)).is_ok());
        Ok(Self { to: To::Process(child, stdin), replies })
    }

    pub fn thread() -> Result<Self> {
        let ((requests, received), (forward, replies)) = (mpsc::channel(), mpsc::channel());
        let serve = move || {
            let mut executor = Executor::default();
            received.into_iter().try_for_each(|request| forward.send(executor.answer(request))).is_ok()
        };
        let builder = std::thread::Builder::new().name("benchmarks".into()).stack_size(STACK_BYTES);
        builder.spawn(serve).map_err(|cause| error!("no thread for the benchmarks: {cause}"))?;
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
            (Ok(reply), _) => Heard::Reply(reply),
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

fn this_program() -> PathBuf {
    // If the program was rebuilt during a long run, Linux still has the one that is running.
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}
