//! Compiles CUDA C++ with NVRTC.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use super::driver::cuda_version;
use super::library::{self, Handle, bind};
use crate::error::{Error, Result, bail, error};

bind!(Nvrtc, Fault {
    fn nvrtcCreateProgram(
        program: *mut Handle, source: *const c_char, name: *const c_char,
        header_count: c_int, headers: *const *const c_char, header_names: *const *const c_char,
    );
    fn nvrtcDestroyProgram(program: *mut Handle);
    fn nvrtcCompileProgram(program: Handle, count: c_int, options: *const *const c_char);
    fn nvrtcGetProgramLogSize(program: Handle, bytes: *mut usize);
    fn nvrtcGetProgramLog(program: Handle, log: *mut u8);
    fn nvrtcGetCUBINSize(program: Handle, bytes: *mut usize);
    fn nvrtcGetCUBIN(program: Handle, cubin: *mut u8);
    fn nvrtcGetPTXSize(program: Handle, bytes: *mut usize);
    fn nvrtcGetPTX(program: Handle, ptx: *mut u8);
});

impl From<Fault> for Error {
    fn from(Fault { call, status }: Fault) -> Self {
        error!("{call} failed with status {status}")
    }
}

/// The newest NVRTC whose output the driver can load.
static NVRTC: LazyLock<Result<Nvrtc>> = LazyLock::new(|| {
    let versioned = (12..=cuda_version()?.0).rev();
    let names = versioned.flat_map(|major| [format!("libnvrtc.so.{major}"), format!("nvrtc64_{major}0_0.dll")]);
    let names = names.chain(["libnvrtc.so.11.2", "nvrtc64_112_0.dll", "libnvrtc.so"].map(String::from));
    library::load_from_toolkit(names, &["lib64", "lib", "bin", "bin/x64"]).map(Nvrtc::bind).ok_or_else(|| {
        error!(
            "NVRTC, CUDA's run-time compiler, was not found (libnvrtc): install the CUDA toolkit and set \
             CUDA_HOME, or put libnvrtc's folder on the library path"
        )
    })
});

struct Program(&'static Nvrtc, Handle);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        let _ = unsafe { self.0.nvrtcDestroyProgram(&mut self.1) };
    }
}

type Getter<T> = unsafe fn(&Nvrtc, Handle, *mut T) -> Result<(), Fault>;

impl Program {
    fn output(&self, size: Getter<usize>, fill: Getter<u8>) -> Result<Vec<u8>> {
        let mut bytes = 0;
        // SAFETY: `fill` writes as many bytes as `size` gave.
        unsafe {
            size(self.0, self.1, &mut bytes)?;
            let mut output = vec![0; bytes];
            if bytes > 0 {
                fill(self.0, self.1, output.as_mut_ptr())?;
            }
            Ok(output)
        }
    }
}

/// Returns an image that the driver can load. It is machine code for `architecture`, which a driver
/// older than the compiler loads too, unless the options ask for something else.
pub(super) fn compile(source: &str, options: &[String], architecture: u64) -> Result<Vec<u8>> {
    let nvrtc = NVRTC.as_ref().map_err(Clone::clone)?;
    let mut options = options.to_vec();
    if !options.iter().any(|option| option.starts_with("-arch") || option.starts_with("--gpu-architecture")) {
        options.push(format!("-arch=sm_{architecture}"));
    }
    let headers = library::in_toolkits(&[""], "include").into_iter().find(|folder| folder.is_dir());
    options.extend(headers.map(|folder| format!("-I{}", folder.display())));

    let c_string = |text: &str| CString::new(text).map_err(|error| error!("{error}"));
    let source = c_string(source)?;
    let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    let (mut raw, none) = (Handle::NULL, std::ptr::null());
    // SAFETY: the strings end in NUL, and there are no headers.
    unsafe { nvrtc.nvrtcCreateProgram(&mut raw, source.as_ptr(), c"kernel.cu".as_ptr(), 0, none, none) }?;
    let program = Program(nvrtc, raw);
    // SAFETY: the count is the list's length, and the strings outlive the call.
    if unsafe { nvrtc.nvrtcCompileProgram(raw, pointers.len() as c_int, pointers.as_ptr()) }.is_err() {
        let log = program.output(Nvrtc::nvrtcGetProgramLogSize, Nvrtc::nvrtcGetProgramLog)?;
        bail!(
            "the kernel did not compile. NVRTC says:\n{}",
            String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n'])
        );
    }
    let cubin = program.output(Nvrtc::nvrtcGetCUBINSize, Nvrtc::nvrtcGetCUBIN)?;
    if cubin.is_empty() { program.output(Nvrtc::nvrtcGetPTXSize, Nvrtc::nvrtcGetPTX) } else { Ok(cubin) }
}
