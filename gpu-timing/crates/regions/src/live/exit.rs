//! Runs one function when the process exits, while the drivers still work. Windows runs none for `process::exit`.

use std::sync::{Mutex, OnceLock};

use base::lock;

/// It is called more than once.
static HANDLER: OnceLock<extern "C" fn()> = OnceLock::new();

pub(crate) fn set_handler(handler: extern "C" fn()) {
    HANDLER.get_or_init(|| handler);
    come_before("");
}

/// The latest handler runs first, and a driver adds its own as it starts. So ours is added again after each backend's.
pub(crate) fn come_before(backend: &'static str) {
    static SEEN: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut seen = lock(&SEEN);
    if let Some(&handler) = HANDLER.get().filter(|_| cfg!(unix) && !seen.contains(&backend)) {
        seen.push(backend);
        // SAFETY: the handler is a plain function, which lives as long as the code that registered it.
        unsafe { libc::atexit(handler) };
    }
}
