//! What processes share through `STAND_IN_CUDA_FOLDER`. Nothing waits for a process's exit, since workers are killed.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use crate::status::Error;

fn folder() -> Option<PathBuf> {
    std::env::var_os("STAND_IN_CUDA_FOLDER").map(PathBuf::from)
}

/// Reports a mistake that must fail a test even if its caller ignores `error`, as a destructor does.
pub fn misuse(error: Error, what: std::fmt::Arguments) -> Error {
    let line = format!("stand-in CUDA: {what}\n");
    eprint!("{line}");
    if let Some(folder) = folder() {
        let file = File::options().create(true).append(true).open(folder.join("misuse"));
        file.and_then(|mut file| file.write_all(line.as_bytes())).expect("STAND_IN_CUDA_FOLDER can be written");
    }
    error
}

/// Shows other processes that this one uses `device`, until the file closes.
pub fn announce(device: usize) -> Option<File> {
    let file = File::create(folder()?.join(format!("device{device}.{}", std::process::id())));
    Some(file.and_then(|file| file.lock().map(|()| file)).expect("STAND_IN_CUDA_FOLDER can be written"))
}

/// The ids of the live processes that have announced `device`.
pub fn processes(device: usize) -> Vec<u32> {
    let prefix = format!("device{device}.");
    let live = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.strip_prefix(&prefix)?.parse().ok()?;
        File::open(entry.path()).ok()?.try_lock_shared().is_err().then_some(id)
    };
    folder().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten().filter_map(live).collect()
}
