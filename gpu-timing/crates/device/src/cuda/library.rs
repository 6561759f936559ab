//! Binds NVIDIA's libraries at run time.
//!
//! cudarc panics on a missing library or symbol, and which symbols it has depends on features that
//! the user picks. So our own calls go through tables in which a missing symbol is an error.

use std::ffi::{OsStr, c_int, c_void};
use std::path::PathBuf;

use libloading::Library;

use super::toolkit::Prefixes;

/// Any of the libraries' opaque handles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Handle(pub *mut c_void);

// SAFETY: a handle is only a name, and NVIDIA's libraries may be called from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Self = Self(std::ptr::null_mut());
}

/// The status of a call whose symbol the library lacks. Real statuses are not negative.
pub(super) const MISSING: c_int = -1;

/// Declares a table of C functions that return a status, and the type of their failures.
macro_rules! bind {
    ($table:ident, $fault:ident { $(fn $name:ident($($argument:ident: $type:ty),* $(,)?);)* }) => {
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $($name: Option<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>,)*
            _library: libloading::Library,
        }

        #[derive(Debug, Clone, Copy)]
        #[allow(dead_code)]
        pub(super) struct $fault {
            pub call: &'static str,
            pub status: std::ffi::c_int,
        }

        // Which calls are used depends on the crate's features.
        #[allow(non_snake_case, dead_code, clippy::too_many_arguments)]
        impl $table {
            fn bind(library: libloading::Library) -> Self {
                Self {
                    // SAFETY: the signature is the one in NVIDIA's header, and the table keeps the
                    // library loaded.
                    $($name: $crate::cuda::library::function(&library, stringify!($name)).map(|function| unsafe {
                        std::mem::transmute::<unsafe extern "C" fn(), unsafe extern "C" fn($($type),*) -> std::ffi::c_int>(function)
                    }),)*
                    _library: library,
                }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), $fault> {
                let status = match self.$name {
                    // SAFETY: the caller keeps the C function's contract.
                    Some(function) => unsafe { function($($argument),*) },
                    None => $crate::cuda::library::MISSING,
                };
                if status == 0 { Ok(()) } else { Err($fault { call: stringify!($name), status }) }
            })*
        }
    };
}

pub(super) use bind;

/// A function of any signature. libloading's lookup would be compiled again for each type that it is asked for.
#[inline(never)]
pub(super) fn function(library: &Library, name: &str) -> Option<unsafe extern "C" fn()> {
    // SAFETY: it is only an address until the caller gives it a signature.
    unsafe { library.get(name) }.ok().map(|symbol| *symbol)
}

/// Loads the first of `names` that the system's loader finds.
pub(super) fn load(names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<Library> {
    // SAFETY: these are NVIDIA's libraries, whose initialisers ask nothing of the process.
    names.into_iter().find_map(|name| unsafe { Library::new(name.as_ref()) }.ok())
}

/// Whether the process has the library of this name already.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(super) fn is_loaded(name: &str) -> bool {
    cfg_select! {
        // SAFETY: it loads nothing, so no initialiser runs.
        target_os = "linux" => unsafe { libloading::os::unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok(),
        _ => false,
    }
}

/// Loads each copy of one of the toolkit's libraries in turn, with the name or path that it was loaded by. For each of
/// `names`, the system's loader is asked first.
pub(super) fn search(
    names: impl Iterator<Item = String>,
    installed: &Prefixes,
) -> impl Iterator<Item = (Library, PathBuf)> {
    let paths = names.flat_map(|name| [vec![PathBuf::from(&name)], installed.libraries(&name)].concat());
    paths.filter_map(|path| Some((load([&path])?, path)))
}

/// The file of a library that has `symbol`, with links followed.
#[cfg(target_os = "linux")]
pub(super) fn path_of(library: &Library, symbol: &str) -> Option<PathBuf> {
    use std::ffi::{CStr, c_char};
    use std::os::unix::ffi::OsStrExt;

    unsafe extern "C" {
        /// A `Dl_info` is four pointers, and the first is to the file's name.
        fn dladdr(address: *const c_void, info: *mut [*const c_char; 4]) -> c_int;
    }
    let mut info = [std::ptr::null(); 4];
    // SAFETY: the symbol is only used as an address, and the name lives as long as the library.
    let name = unsafe {
        let address = *library.get::<*const c_void>(symbol).ok()?;
        (dladdr(address, &mut info) != 0 && !info[0].is_null()).then(|| CStr::from_ptr(info[0]))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn path_of(_: &Library, _: &str) -> Option<PathBuf> {
    None
}
