//! Finishes a profile when its process exits, while the drivers still work. Windows runs nothing for `process::exit`.

use std::sync::Mutex;

use base::lock;

use super::running;

extern "C" fn finish() {
    if let Some(finish) = running::in_process().as_ref().and_then(|session| session.at_exit.get()) {
        finish();
    }
}

/// The latest handler runs first, and a driver adds its own as it starts. So ours is added again after each backend's.
pub(super) fn come_before(backend: &'static str) {
    static SEEN: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut seen = lock(&SEEN);
    if cfg!(unix) && !seen.contains(&backend) {
        seen.push(backend);
        // SAFETY: the handler is a plain function, which lives as long as the code that registered it.
        unsafe { libc::atexit(finish) };
    }
}
