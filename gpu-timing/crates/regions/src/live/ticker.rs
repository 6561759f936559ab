//! A thread of ours that does something now and then.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use base::{Result, error};

/// Dropping it stops the thread, and waits for a tick that is under way.
pub(crate) struct Ticker {
    is_stopped: Arc<AtomicBool>,
    /// Unparking it brings the next tick forward.
    pub thread: Thread,
    handle: Option<JoinHandle<()>>,
}

impl Ticker {
    pub fn start(name: &str, period: Duration, mut tick: Box<dyn FnMut() + Send>) -> Result<Self> {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let seen = is_stopped.clone();
        let run = move || {
            loop {
                thread::park_timeout(period);
                if seen.load(Ordering::Acquire) {
                    break;
                }
                tick();
            }
        };
        let thread = without_signals(|| thread::Builder::new().name(name.into()).spawn(run))
            .map_err(|cause| error!("the thread `{name}` could not be started: {cause}").caused_by(cause))?;
        Ok(Self { is_stopped, thread: thread.thread().clone(), handle: Some(thread) })
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Release);
        self.thread.unpark();
        if let Some(handle) = self.handle.take() {
            let _ = handle.join();
        }
    }
}

/// A new thread inherits the mask. Were it open, a signal that the application has blocked in order to wait for it
/// would come to our thread, and end the process.
#[cfg(unix)]
fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    // SAFETY: a `sigset_t` is plain bytes, and the thread's own mask is put back.
    unsafe {
        let [mut all, mut own]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let spawned = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, std::ptr::null_mut());
        spawned
    }
}

#[cfg(not(unix))]
fn without_signals<T>(spawn: impl FnOnce() -> T) -> T {
    spawn()
}
