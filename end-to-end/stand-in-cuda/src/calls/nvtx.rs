//! A profiler that takes NVTX ranges. It prints each on stderr as it begins, with those around it on its thread.

use std::cell::RefCell;
use std::ffi::{c_int, c_uint, c_void};

use crate::ffi::Text;

/// A `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    bytes: usize,
    module_table: unsafe extern "C" fn(u32, *mut *const *mut *const c_void, *mut c_uint) -> c_int,
}

thread_local! {
    static OPEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

extern "C" fn push(name: Text) -> c_int {
    OPEN.with_borrow_mut(|open| {
        open.push(name.read().unwrap_or_default());
        eprintln!("range {}", open.join("/"));
        open.len() as c_int - 1
    })
}

extern "C" fn pop() -> c_int {
    OPEN.with_borrow_mut(|open| open.pop().map(|_| open.len() as c_int).expect("a range is open"))
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(export_table: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    let (mut table, mut size) = (std::ptr::null(), 0);
    // SAFETY: these are the ids and layouts in `nvtxTypes.h`.
    unsafe {
        if ((*export_table(1)).module_table)(1, &mut table, &mut size) == 0 || size < 12 {
            return 0;
        }
        (**table.add(9), **table.add(11)) = (push as *const c_void, pop as *const c_void);
    }
    1
}
