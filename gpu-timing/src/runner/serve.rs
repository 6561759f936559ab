//! A worker's `main`, and the commands that start one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use super::{REFUSED, console, stdio};
use crate::device::process;
use crate::error::{Outcome, error, lock};
use crate::suite::Suite;
use crate::suite::executor::protocol::{self, Reply};
use crate::suite::executor::{Here, Worker};

/// As a program's first argument, makes it a worker.
pub(super) const FLAG: &str = "--gpu-timing-worker";

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// A worker of this program: another process of it, or else a thread.
pub(super) fn own_worker(isolate: bool) -> Worker {
    // If the program was rebuilt during a long run, Linux still has the one that is running.
    let program =
        || std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into());
    if isolate {
        Worker::Process { command: Arc::new(move || command(&program())), remedy: "try `--no-isolate`" }
    } else {
        Worker::Thread(|| Suite::registered().functions)
    }
}

/// A worker of another program, which is run in `folder` as Cargo would run it in its package's.
pub(super) fn worker_of(program: PathBuf, folder: Option<PathBuf>) -> Worker {
    let command = move || {
        let mut command = command(&program);
        if let Some(folder) = &folder {
            command.current_dir(folder).env("CARGO_MANIFEST_DIR", std::path::absolute(folder).unwrap_or_default());
        }
        command
    };
    Worker::Process { command: Arc::new(command), remedy: "give an executable file" }
}

pub(crate) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg(FLAG);
    command
}

impl Suite<'_> {
    /// Makes this process a worker for another that runs the same suite: see [`Suite::workers`].
    ///
    /// It takes over stdin, stdout and Ctrl-C, and ends the process when the other is done with it. No other thread
    /// may use a device meanwhile.
    pub fn serve(&mut self) -> ! {
        if let Err(cause) = try_serve(Here(&mut self.functions)) {
            console::error(&error!("the worker stopped: {cause}"));
        }
        exit_at_once(REFUSED)
    }
}

fn try_serve(mut here: Here) -> Outcome {
    process::claim();
    // The runner decides what a signal to the whole process group means.
    ctrlc::set_handler(|| ())?;
    // Benchmarks get stderr for stdout and nothing for stdin, so they cannot touch the messages.
    let replies = Arc::new(Mutex::new(console::take_stdout()?));
    let requests = stdio::take_stdin()?;

    let (forward, received) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = protocol::messages(requests).map_while(readable).try_for_each(|request| forward.send(request));
        // The runner is gone, however it went. The main thread may be stuck in a driver.
        exit_at_once(0)
    });
    let progress = replies.clone();
    std::thread::spawn(move || {
        let mut reported = 0;
        loop {
            std::thread::sleep(PROGRESS_INTERVAL);
            let taken = process::rounds();
            if std::mem::replace(&mut reported, taken) != taken {
                let _ = protocol::send(&mut *lock(&progress), &Reply::Progress);
            }
        }
    });

    let own_id = std::process::id();
    for request in received {
        let reply = here.answer(request);
        // A benchmark forked, and returned in both processes. The copy has no thread that would ever end it.
        if std::process::id() != own_id {
            exit_at_once(0);
        }
        let _ = std::io::Write::flush(&mut std::io::stdout());
        if protocol::send(&mut *lock(&replies), &reply).is_err() {
            break;
        }
    }
    Ok(())
}

fn readable<T>(request: serde_json::Result<T>) -> Option<T> {
    request.inspect_err(|cause| console::error(&error!("the worker could not read a request: {cause}"))).ok()
}

/// Skips the drivers' exit handlers, which wait for a device that may never finish.
fn exit_at_once(status: u8) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(status.into()) }
}
