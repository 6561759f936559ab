//! Keeps two programs from writing one file, which would lose the results of the one that ends first.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use crate::{Result, bail};

/// Held for as long as a program may write a file. The system lets go of it if the program is killed.
///
/// The lock is on a hidden file beside the real one, because that is replaced at each save.
#[derive(Debug)]
pub struct Claim {
    lock: PathBuf,
    _file: File,
    /// A forked child has a copy, and must leave the file alone.
    process: u32,
}

impl Claim {
    /// `None` on a file system that has no locks. `remedy` ends the error's sentence.
    pub fn new(path: &Path, remedy: &str) -> Result<Option<Self>> {
        let lock = path.with_file_name(format!(".{}.lock", path.file_name().unwrap_or_default().to_string_lossy()));
        let Ok(file) = File::create(&lock) else { return Ok(None) };
        let locked = file.try_lock();
        if matches!(locked, Err(TryLockError::WouldBlock)) {
            bail!("{} is being written by another running program: {remedy}", path.display());
        }
        let claim = Self { lock, _file: file, process: std::process::id() };
        Ok(locked.is_ok().then_some(claim))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            let _ = std::fs::remove_file(&self.lock);
        }
    }
}
