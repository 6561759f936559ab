//! Where a context's measuring tools are kept between measurements.

use std::sync::{Arc, Mutex};

use base::lock;
use litemap::LiteMap;
use opencl3::types::cl_context;

use super::tools::Tools;

pub(super) type Shelf = crate::api::Shelf<Tools>;

static SHELVES: Mutex<LiteMap<usize, Arc<Shelf>>> = Mutex::new(LiteMap::new());

/// Has all queues of a context share their tools. The context must have one device, and last as long as the process.
pub(super) fn share(context: cl_context) {
    lock(&SHELVES).insert(context.addr(), Arc::default());
}

/// A queue of any other context has its own shelf, so that the context ends when its owner means it to.
pub(super) fn of(context: cl_context) -> Arc<Shelf> {
    lock(&SHELVES).get(&context.addr()).cloned().unwrap_or_default()
}
