//! The worker's `main`.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use super::Executor;
use super::protocol::{self, Reply};
use crate::error::{Outcome, error, lock};
use crate::measure::ROUNDS_TAKEN;
use crate::runner::{REFUSED, console, stdio};

/// As a program's first argument, makes it a worker.
pub(in crate::runner) const FLAG: &str = "--gpu-timing-worker";

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(in crate::runner) fn serve() -> ! {
    if let Err(cause) = try_serve() {
        console::error(&error!("the worker stopped: {cause}"));
    }
    exit_at_once(REFUSED)
}

fn try_serve() -> Outcome {
    // The runner decides what a signal to the whole process group means.
    ctrlc::set_handler(|| ())?;
    // Benchmarks get stderr for stdout and nothing for stdin, so they cannot touch the messages.
    let replies = Arc::new(Mutex::new(console::take_stdout()?));
    let requests = stdio::take_stdin()?;

    let (forward, received) = mpsc::channel();
    std::thread::spawn(move || {
        let _ = protocol::messages(requests).try_for_each(|request| forward.send(request));
        // The runner is gone, however it went. The main thread may be stuck in a driver.
        exit_at_once(0)
    });
    let progress = replies.clone();
    std::thread::spawn(move || {
        let mut reported = 0;
        loop {
            std::thread::sleep(PROGRESS_INTERVAL);
            let taken = ROUNDS_TAKEN.load(Ordering::Relaxed);
            if std::mem::replace(&mut reported, taken) != taken {
                let _ = protocol::send(&mut *lock(&progress), &Reply::Progress);
            }
        }
    });

    let mut executor = Executor::default();
    for request in received {
        let reply = executor.answer(request);
        let _ = std::io::Write::flush(&mut std::io::stdout());
        if protocol::send(&mut *lock(&replies), &reply).is_err() {
            break;
        }
    }
    Ok(())
}

/// Skips the drivers' exit handlers, which wait for a device that may never finish.
fn exit_at_once(status: u8) -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(status.into()) }
}
