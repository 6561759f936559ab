//! Where a context's measuring tools are kept between measurements.

use std::sync::{Arc, Mutex};

use base::lock;
use litemap::LiteMap;

use super::sampler::Shelf;
use super::stream::Context;

/// All targets in a device's primary context share one shelf, which lasts as long as the process. Any other target has
/// its own, so that its context ends when its owner means it to.
pub(super) fn of(context: &Context) -> Arc<Shelf> {
    static SHELVES: Mutex<LiteMap<u64, Arc<Shelf>>> = Mutex::new(LiteMap::new());
    let is_primary =
        context.owner.as_ref().is_some_and(|owner| owner.is_primary()) || super::borrowed::is_retained(context.raw);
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
