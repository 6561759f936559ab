//! What tests ask of the stand-in driver, which the package `stand-in-cuda` builds.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};

use gpu_timing::{Cuda, Outcome};

/// Whether `gpu` is the stand-in's, whose times are exact.
#[must_use]
pub fn plays(gpu: &Cuda) -> bool {
    gpu.info().name.starts_with("Stand-in")
}

/// The CUDA driver that this process uses.
pub fn driver() -> Outcome<libloading::Library> {
    // SAFETY: the driver's initialisers ask nothing of the process.
    Ok(unsafe { libloading::Library::new("libcuda.so.1") }?)
}

/// How many events, streams, allocations and so on this process holds, by kind.
pub fn holdings() -> Outcome<BTreeMap<String, i64>> {
    let (driver, mut text) = (driver()?, [0u8; 1024]);
    // SAFETY: that is the function's signature, and the buffer has that much room.
    let status = unsafe {
        let holdings = driver.get::<unsafe extern "C" fn(*mut u8, usize) -> c_int>("stand_in_cuda_holdings")?;
        holdings(text.as_mut_ptr(), text.len())
    };
    assert_eq!(status, 0);
    let count = |line: &str| {
        let (kind, count) = line.split_once('=').ok_or("a line has no count")?;
        Ok((kind.to_owned(), count.parse()?))
    };
    CStr::from_bytes_until_nul(&text)?.to_str()?.lines().map(count).collect()
}
