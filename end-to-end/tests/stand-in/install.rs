//! Puts the stand-in where a program finds it under the names of NVIDIA's libraries.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;

/// The variable that names the folder which one case's processes share.
pub const FOLDER: &str = "STAND_IN_CUDA_FOLDER";
/// The file there in which the stand-in lists misuse.
pub const MISUSE: &str = "misuse";

/// What the driver and CUPTI of CUDA 12.2 lack.
pub const NEWER_CALLS: [&str; 5] =
    ["cuCtxCreate_v4", "cuCtxRecordEvent", "cuCtxWaitEvent", "cuEventElapsedTime_v2", "cuptiProfilerHostInitialize"];

const OTHER_NAMES: [&str; 7] = [
    "libcuda.so",
    "libcupti.so.12",
    "libcupti.so.13",
    "libnvidia-ml.so.1",
    "libnvrtc.so",
    "libnvrtc.so.12",
    "libnvrtc.so.13",
];

pub struct Installation {
    personality: String,
    libraries: TempDir,
}

impl Installation {
    pub fn new(personality: &str) -> Self {
        let built = env::current_exe().unwrap().with_file_name("libstand_in_cuda.so");
        let mut library = fs::read(&built).unwrap_or_else(|error| panic!("{}: {error}", built.display()));
        if personality == "old-driver" {
            NEWER_CALLS.iter().for_each(|call| hide(&mut library, call));
        }
        let libraries = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let driver = libraries.path().join("libcuda.so.1");
        fs::write(&driver, library).unwrap();
        // The loader sees that links are one file, so all the names share one state.
        OTHER_NAMES.iter().for_each(|name| fs::hard_link(&driver, libraries.path().join(name)).unwrap());
        Self { personality: personality.into(), libraries }
    }

    pub fn apply<'a>(&self, command: &'a mut Command, folder: &Path) -> &'a mut Command {
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let path = [self.libraries.path().to_owned()].into_iter().chain(inherited.iter().flat_map(env::split_paths));
        command.env("LD_LIBRARY_PATH", env::join_paths(path).unwrap());
        command.env("STAND_IN_CUDA", &self.personality).env(FOLDER, folder)
    }
}

/// Misspells a symbol in the loader's table of names, which comes first in the file, so that `dlsym` cannot find it.
fn hide(library: &mut [u8], symbol: &str) {
    let entry = format!("\0{symbol}\0").into_bytes();
    let found = library.windows(entry.len()).position(|window| window == entry);
    library[found.unwrap_or_else(|| panic!("the stand-in has no {symbol}")) + 1] = b'_';
}
