//! Named ranges for NVIDIA's profilers.
//!
//! NVTX has no library to link: its C headers load the tool that an environment variable names, and the tool fills in
//! a table of functions. This does the same, by `nvtxDetail/nvtxInit.h` of NVTX 3.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::library;

const VERSION: u32 = 3;
// Values of `NvtxExportTableID` and `NvtxCallbackIdCore`.
const CALLBACKS: u32 = 1;
const VERSION_INFO: u32 = 3;
const PUSH: usize = 9;
const POP: usize = 11;
/// How many functions each `NvtxCallbackModule` has, with the unused one at index 0.
const MODULE_SIZES: [usize; 7] = [0, 16, 9, 15, 7, 16, 7];
const CORE: usize = 1;

type Slot = AtomicPtr<c_void>;

/// Where the tool writes its functions. It fills in every module, though only two of the core's are called.
static FUNCTIONS: [[Slot; 16]; 7] = [const { [const { Slot::new(std::ptr::null_mut()) }; 16] }; 7];

#[repr(C)]
struct Callbacks {
    bytes: usize,
    module_table: unsafe extern "C" fn(u32, *mut *const Option<&'static Slot>, *mut c_uint) -> c_int,
}

#[repr(C)]
struct VersionInfo {
    bytes: usize,
    version: u32,
    reserved: u32,
    set_tool_version: extern "C" fn(u32),
}

extern "C" fn export_table(id: u32) -> *const c_void {
    extern "C" fn ignore(_: u32) {}
    static TABLES: (Callbacks, VersionInfo) = (
        Callbacks { bytes: size_of::<Callbacks>(), module_table },
        VersionInfo { bytes: size_of::<VersionInfo>(), version: VERSION, reserved: 0, set_tool_version: ignore },
    );
    match id {
        CALLBACKS => std::ptr::from_ref(&TABLES.0).cast(),
        VERSION_INFO => std::ptr::from_ref(&TABLES.1).cast(),
        _ => std::ptr::null(),
    }
}

unsafe extern "C" fn module_table(module: u32, table: *mut *const Option<&'static Slot>, size: *mut c_uint) -> c_int {
    /// Each has a pointer to each of a module's slots, and null at both ends.
    static TABLES: LazyLock<[[Option<&Slot>; 17]; 7]> = LazyLock::new(|| {
        let slot = |module: usize, id| (1..MODULE_SIZES[module]).contains(&id).then(|| &FUNCTIONS[module][id]);
        std::array::from_fn(|module| std::array::from_fn(|id| slot(module, id)))
    });
    let Some(&functions) = MODULE_SIZES.get(module as usize).filter(|&&functions| functions > 0) else { return 0 };
    // SAFETY: the tool passes null or a place to write.
    unsafe {
        if let Some(table) = table.as_mut() {
            *table = TABLES[module as usize].as_ptr();
        }
        if let Some(size) = size.as_mut() {
            *size = functions as c_uint;
        }
    }
    1
}

/// The profiler that started this process.
pub(crate) struct Tool {
    push: unsafe extern "C" fn(*const c_char) -> c_int,
    pop: unsafe extern "C" fn() -> c_int,
}

impl Tool {
    pub fn attached() -> Option<&'static Self> {
        static TOOL: LazyLock<Option<Tool>> = LazyLock::new(Tool::load);
        TOOL.as_ref()
    }

    fn load() -> Option<Self> {
        type Initialise = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> c_int;
        let path = std::env::var_os(format!("NVTX_INJECTION{}_PATH", usize::BITS)).filter(|path| !path.is_empty())?;
        // It stays loaded, since it keeps pointers to the tables.
        let tool = Box::leak(Box::new(library::load([path])?));
        let initialise = library::function(tool, "InitializeInjectionNvtx2")?;
        let function = |id: usize| Some(FUNCTIONS[CORE][id].load(Ordering::Relaxed)).filter(|found| !found.is_null());
        // SAFETY: the signatures are those in NVTX's headers.
        unsafe {
            (std::mem::transmute::<unsafe extern "C" fn(), Initialise>(initialise)(export_table) != 0).then_some(())?;
            Some(Self {
                push: std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> c_int>(function(PUSH)?),
                pop: std::mem::transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(function(POP)?),
            })
        }
    }
}

impl crate::api::Annotator for Tool {
    fn push(&self, name: &CStr) {
        // SAFETY: the tool copies the name.
        unsafe { (self.push)(name.as_ptr()) };
    }

    fn pop(&self) {
        // SAFETY: with no range open, it returns an error.
        unsafe { (self.pop)() };
    }
}
