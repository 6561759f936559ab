//! Ctrl-C, SIGTERM and SIGHUP, which end a run after its files are written.

use std::sync::atomic::{AtomicBool, Ordering};

use base::{Result, error};

static HAS_COME: AtomicBool = AtomicBool::new(false);

pub fn listen() -> Result<()> {
    // ctrlc takes SIGHUP too, even where `nohup` has said to ignore it.
    #[cfg(unix)]
    // SAFETY: ignoring a signal installs no handler.
    let ignore_hang_up = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    #[cfg(unix)]
    let was_ignored = ignore_hang_up() == libc::SIG_IGN;
    ctrlc::set_handler(|| HAS_COME.store(true, Ordering::Relaxed))
        .map_err(|cause| error!("Ctrl-C cannot be handled: {cause}"))?;
    #[cfg(unix)]
    if was_ignored {
        ignore_hang_up();
    }
    Ok(())
}

pub fn has_come() -> bool {
    HAS_COME.load(Ordering::Relaxed)
}
