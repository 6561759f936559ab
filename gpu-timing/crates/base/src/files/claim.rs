//! Keeps two programs from writing one file, which would lose the results of the one that ends first.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use same_file::Handle;

use crate::{Result, bail};

/// Held for as long as a program may write a file. The system lets go of it if the program is killed.
///
/// The lock is on a hidden file beside the real one, because that is replaced at each save.
#[derive(Debug)]
pub struct Claim {
    lock: PathBuf,
    _file: Handle,
    /// A forked child has a copy, and must leave the file alone.
    process: u32,
}

enum Attempt {
    Held(Claim),
    Taken,
    /// Its last holder has removed the file that was opened, and another program may hold the next of that name.
    Stale,
    NoLocks,
}

impl Claim {
    /// `None` on a file system that has no locks. `remedy` ends the error's sentence.
    pub fn new(path: &Path, remedy: &str) -> Result<Option<Self>> {
        let lock = path.with_file_name(format!(".{}.lock", path.file_name().unwrap_or_default().to_string_lossy()));
        loop {
            match File::create(&lock).map_or(Attempt::NoLocks, |file| Self::attempt(file, &lock)) {
                Attempt::Held(claim) => return Ok(Some(claim)),
                Attempt::Taken => bail!("{} is being written by another running program: {remedy}", path.display()),
                Attempt::Stale => {}
                Attempt::NoLocks => {
                    let _ = std::fs::remove_file(lock);
                    return Ok(None);
                }
            }
        }
    }

    fn attempt(file: File, lock: &Path) -> Attempt {
        match file.try_lock().map(|()| (Handle::from_file(file), Handle::from_path(lock))) {
            Ok((Ok(held), Ok(named))) if held == named => {
                Attempt::Held(Self { lock: lock.to_owned(), _file: held, process: std::process::id() })
            }
            Ok((Ok(_), Ok(_))) => Attempt::Stale,
            Ok((_, Err(cause))) if cause.kind() == std::io::ErrorKind::NotFound => Attempt::Stale,
            Err(TryLockError::WouldBlock) => Attempt::Taken,
            _ => Attempt::NoLocks,
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            let _ = std::fs::remove_file(&self.lock);
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_opened_the_last_holders_lock_does_not_hold_it_beside_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("results.json");
        let first = Claim::new(&path, "").unwrap().unwrap();
        let (lock, [early, late]) = (first.lock.clone(), [(); 2].map(|()| File::open(&first.lock).unwrap()));
        drop(first);
        assert!(matches!(Claim::attempt(early, &lock), Attempt::Stale));
        let next = Claim::new(&path, "").unwrap().unwrap();
        assert!(matches!(Claim::attempt(late, &lock), Attempt::Stale));
        assert!(Claim::new(&path, "wait").unwrap_err().to_string().ends_with("another running program: wait"));
        drop(next);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
