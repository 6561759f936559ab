//! Binds NVIDIA's libraries at run time.
//!
//! cudarc panics on a missing library or symbol, and which symbols it has depends on features that
//! the user picks. So our own calls go through tables in which a missing symbol is an error.

use std::ffi::{OsStr, c_int, c_void};
use std::path::PathBuf;

use libloading::Library;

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
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|symbol| *symbol),)*
                    _library: library,
                }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), $fault> {
                let status = match self.$name {
                    // SAFETY: the caller keeps the C function's contract.
                    Some(function) => unsafe { function($($argument),*) },
                    None => super::library::MISSING,
                };
                if status == 0 { Ok(()) } else { Err($fault { call: stringify!($name), status }) }
            })*
        }
    };
}

pub(super) use bind;

/// Loads the first of `names` that the system's loader finds.
pub(super) fn load(names: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<Library> {
    // SAFETY: these are NVIDIA's libraries, whose initialisers ask nothing of the process.
    names.into_iter().find_map(|name| unsafe { Library::new(name.as_ref()) }.ok())
}

/// Loads one of the toolkit's libraries by the first of `names` that the loader, or a toolkit's `folders`, has.
pub(super) fn load_from_toolkit(names: impl Iterator<Item = String>, folders: &[&str]) -> Option<Library> {
    load(names.flat_map(|name| std::iter::once(PathBuf::from(&name)).chain(in_toolkits(folders, &name))))
}

/// The paths at which a CUDA toolkit on this machine would have `file`, in any of `folders`.
pub(super) fn in_toolkits(folders: &[&str], file: &str) -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    let roots = named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| folders.iter().map(move |folder| root.join(folder).join(file))).collect()
}
