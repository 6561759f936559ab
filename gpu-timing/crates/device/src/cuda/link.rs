//! Links relocatable device code with the device runtime, which dynamic parallelism needs.

use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::Mutex;

use base::{Error, Result, error, lock};

use super::driver::{Driver, driver};
use super::library::Handle;
use super::toolkit::{Headers, Prefixes};

const INPUT_CUBIN: c_int = 0;
const INPUT_PTX: c_int = 1;
const INPUT_LIBRARY: c_int = 4;
/// `CU_JIT_ERROR_LOG_BUFFER`, and its size.
const LOG_OPTIONS: [c_int; 2] = [5, 6];
const LOG_BYTES: usize = 8192;

const ARCHIVE: &str = if cfg!(windows) { "cudadevrt.lib" } else { "libcudadevrt.a" };

/// Whether NVRTC's options make relocatable code. The last that says decides.
pub(super) fn is_asked_for(options: &[String]) -> bool {
    let says = |option: &String| match option.as_str() {
        "-rdc=true" | "--relocatable-device-code=true" | "-dc" | "--device-c" => Some(true),
        "-rdc=false" | "--relocatable-device-code=false" | "-dw" | "--device-w" => Some(false),
        _ => None,
    };
    options.iter().rev().find_map(says).unwrap_or(false)
}

/// The library that goes with the headers, then any toolkit's, and then where Debian's packages have it.
fn places(headers: Option<&Headers>) -> Vec<PathBuf> {
    let own = Prefixes(headers.iter().map(|headers| headers.prefix.clone()).collect());
    let mut places = [own, Prefixes::installed()].map(|prefixes| prefixes.libraries(ARCHIVE)).concat();
    places.push(format!("/usr/lib/{}-linux-gnu/{ARCHIVE}", std::env::consts::ARCH).into());
    places
}

fn read_first(places: &[PathBuf]) -> Result<Vec<u8>> {
    let path = places.iter().find(|path| path.is_file()).ok_or_else(|| {
        error!(
            MissingLibrary,
            "the device runtime library was not found ({ARCHIVE}), and `-rdc=true` needs it: install the CUDA \
             toolkit, and set CUDA_HOME to the folder above its `lib64` or `lib`"
        )
    })?;
    std::fs::read(path).map_err(|cause| error!("{} cannot be read: {cause}", path.display()))
}

/// The images linked so far that launch kernels from the device.
static LAUNCHERS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

fn mentions(image: &[u8], symbol: &str) -> bool {
    image.windows(symbol.len().max(1)).any(|window| window == symbol.as_bytes())
}

/// Whether the kernel of this name was compiled with code that launches kernels from the device.
pub(super) fn may_launch_kernels(name: &str) -> bool {
    lock(&LAUNCHERS).iter().any(|image| mentions(image, &format!("{name}\0")) || mentions(image, &format!("{name}(")))
}

struct Linker(&'static Driver, Handle);

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: the state is ours.
        let _ = unsafe { self.0.cuLinkDestroy(self.1) };
    }
}

/// Links `image`, a cubin or PTX from NVRTC, for the current context.
pub(super) fn with_device_runtime(image: &[u8], headers: Option<&Headers>) -> Result<Vec<u8>> {
    let (driver, archive) = (driver()?, read_first(&places(headers))?);
    if mentions(image, "LaunchDevice") {
        lock(&LAUNCHERS).push(image.to_vec());
    }
    let mut log = vec![0u8; LOG_BYTES];
    let mut values: [*mut c_void; 2] = [log.as_mut_ptr().cast(), without_provenance_mut(LOG_BYTES - 1)];
    let kind = if image.starts_with(b"\x7fELF") { INPUT_CUBIN } else { INPUT_PTX };
    let mut link = || {
        let (mut state, mut cubin, mut bytes) = (Handle::NULL, null(), 0);
        // SAFETY: the options, the log and the inputs outlive the linker, which owns the cubin until it drops.
        unsafe {
            driver.cuLinkCreate_v2(2, LOG_OPTIONS.as_ptr(), values.as_mut_ptr(), &mut state)?;
            let _linker = Linker(driver, state);
            for (kind, data, name) in [(kind, image, c"kernel.cu"), (INPUT_LIBRARY, &archive, c"cudadevrt")] {
                driver.cuLinkAddData_v2(
                    state,
                    kind,
                    data.as_ptr(),
                    data.len(),
                    name.as_ptr(),
                    0,
                    null(),
                    null_mut(),
                )?;
            }
            driver.cuLinkComplete(state, &mut cubin, &mut bytes)?;
            Ok(std::slice::from_raw_parts(cubin, bytes).to_vec())
        }
    };
    link().map_err(|cause: Error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        error!(Compile, "the kernel compiled, but did not link: {cause}. The linker says:\n{}", log.trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_option_on_relocatable_code_decides() {
        let asks = |options: &str| is_asked_for(&options.split(' ').map(String::from).collect::<Vec<_>>());
        assert!(asks("-DN=1 -rdc=true") && asks("-rdc=false --device-c"));
        assert!(!asks("-DN=1") && !asks("-rdc=true -rdc=false"));
    }

    #[test]
    fn a_missing_library_is_named_with_the_remedy() {
        let folder = tempfile::tempdir().unwrap();
        let places = ["absent", "present"].map(|name| folder.path().join(name));
        let message = read_first(&places).unwrap_err().to_string();
        assert_eq!(read_first(&places).unwrap_err().kind(), base::ErrorKind::MissingLibrary);
        assert!(message.starts_with("the device runtime library was not found") && message.contains("CUDA_HOME"));
        std::fs::write(&places[1], "archive").unwrap();
        assert_eq!(read_first(&places).unwrap(), b"archive");
    }
}
