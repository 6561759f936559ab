//! Where a context's measuring tools are kept between measurements, and the primary contexts that are kept for them.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use base::{Result, bail, lock};
use litemap::LiteMap;

use super::discover::Device;
use super::driver::driver;
use super::library::Handle;
use super::sampler::Shelf;
use super::stream::Context;

/// All targets in a device's primary context share one shelf, which lasts as long as the process. Any other target has
/// its own, so that its context ends when its owner means it to.
pub(super) fn of(context: &Context) -> Arc<Shelf> {
    static SHELVES: Mutex<LiteMap<u64, Arc<Shelf>>> = Mutex::new(LiteMap::new());
    let is_primary = context.owner.as_ref().is_some_and(|owner| owner.is_primary()) || is_retained(context.raw);
    if !is_primary {
        return Arc::default();
    }
    // A reset of the device destroys the tools and keeps the handle, but gives a new id. Drivers before CUDA 12 have
    // no ids, so there nothing is shared.
    let mut id = 0;
    // SAFETY: the context is valid, and the call writes one integer.
    match context.with(|driver| unsafe { driver.cuCtxGetId(context.raw, &mut id) }) {
        Ok(()) => lock(&SHELVES).entry(id).or_default().clone(),
        Err(_) => Arc::default(),
    }
}

/// Primary contexts by their devices. They are never released, so the tools in them last.
static RETAINED: Mutex<LiteMap<usize, Handle>> = Mutex::new(LiteMap::new());

pub(super) fn primary(ordinal: usize) -> Result<Handle> {
    let mut retained = lock(&RETAINED);
    if let Some(&context) = retained.get(&ordinal) {
        return Ok(context);
    }
    let (count, mut context) = (Device::all()?.len(), Handle::NULL);
    if ordinal >= count {
        bail!(NoDevice, "there is no CUDA device {ordinal}: the driver sees {count}");
    }
    // SAFETY: it writes one handle.
    unsafe { driver()?.cuDevicePrimaryCtxRetain(&mut context, ordinal as c_int) }?;
    retained.insert(ordinal, context);
    Ok(context)
}

pub(super) fn is_retained(context: Handle) -> bool {
    lock(&RETAINED).values().any(|&retained| retained == context)
}
