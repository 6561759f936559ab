//! Ctrl-C, SIGTERM and SIGHUP, which end a run after its files are written.

use std::sync::atomic::{AtomicBool, Ordering};

static HAS_COME: AtomicBool = AtomicBool::new(false);

pub fn listen() {
    extern "C" fn note(_: libc::c_int) {
        HAS_COME.store(true, Ordering::Relaxed);
    }
    let note = note as extern "C" fn(libc::c_int) as libc::sighandler_t;
    // SAFETY: the handler only stores to an atomic.
    unsafe {
        libc::signal(libc::SIGINT, note);
        libc::signal(libc::SIGTERM, note);
        // `nohup` has said to ignore this one.
        #[cfg(unix)]
        if libc::signal(libc::SIGHUP, libc::SIG_IGN) != libc::SIG_IGN {
            libc::signal(libc::SIGHUP, note);
        }
    }
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}
