//! What becomes of a profile when its process exits or forks. No signal handler is installed.

use std::io::Write;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Duration;

use base::lock;

use super::outputs::Outputs;
use crate::live::exit;

/// A program may exit because its device has hung, so the wait for it is limited.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// One process's latest profile. A forked child makes its own, since a lock in its parent's may be held for ever.
struct Watched {
    process: u32,
    outputs: Mutex<Weak<Outputs>>,
}

static WATCHED: AtomicPtr<Watched> = AtomicPtr::new(std::ptr::null_mut());

fn watched() -> Option<&'static Watched> {
    // SAFETY: it is null, or a box that is never freed.
    unsafe { WATCHED.load(Ordering::Acquire).as_ref() }.filter(|watched| watched.process == std::process::id())
}

/// Only the one running profile calls this.
pub(super) fn watch(outputs: &Arc<Outputs>) {
    if let Some(watched) = watched() {
        *lock(&watched.outputs) = Arc::downgrade(outputs);
        return;
    }
    let watched = Watched { process: std::process::id(), outputs: Mutex::new(Arc::downgrade(outputs)) };
    // A child inherits both handlers.
    if WATCHED.swap(Box::into_raw(Box::new(watched)), Ordering::AcqRel).is_null() {
        exit::set_handler(finish_on_exit);
        #[cfg(unix)]
        // SAFETY: the handler is a plain function, which waits for no other thread.
        unsafe {
            libc::pthread_atfork(None, None, Some(forget_in_child));
        }
    }
}

#[cfg(unix)]
unsafe extern "C" fn forget_in_child() {
    // SAFETY: a child has only the thread that forked.
    unsafe { crate::live::Recording::forget_in_child() };
}

extern "C" fn finish_on_exit() {
    let Some(outputs) = watched().and_then(|watched| std::mem::take(&mut *lock(&watched.outputs)).upgrade()) else {
        return;
    };
    let (done, is_done) = mpsc::channel();
    // The exiting thread has lost its thread-local values by now.
    let _ = std::thread::Builder::new().spawn(move || {
        // In case finishing outlasts the wait.
        let _ = outputs.save();
        let _ = done.send(outputs.finish().err());
    });
    let message = match is_done.recv_timeout(LONGEST_WAIT) {
        Ok(None) => return,
        Ok(Some(error)) => format!("error: {error}"),
        Err(_) => {
            format!("the device was still busy {LONGEST_WAIT:?} after the exit began, so the profile is unfinished")
        }
    };
    let _ = writeln!(std::io::stderr(), "gpu-timing: {message}");
}
