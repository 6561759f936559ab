//! The part of the cache that is set aside for lines that persist. Devices before Ampere have none, and refuse these calls.

use std::ffi::c_int;

use super::stream::{Context, Stream};

/// `CU_LIMIT_PERSISTING_L2_CACHE_SIZE`.
const LIMIT: c_int = 6;
/// `CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW`.
const WINDOW: c_int = 1;

pub(super) fn limit_bytes(context: &Context) -> Option<usize> {
    let mut bytes = 0;
    // SAFETY: it writes one integer.
    context.with(|driver| unsafe { driver.cuCtxGetLimit(&mut bytes, LIMIT) }).ok().map(|()| bytes)
}

/// Makes every line an ordinary one.
pub(super) fn reset(context: &Context) {
    // SAFETY: it takes no arguments.
    let _ = context.with(|driver| unsafe { driver.cuCtxResetPersistingL2Cache() });
}

/// A stream's attributes are a union of 64 bytes.
fn window(stream: &Stream) -> Option<[u64; 8]> {
    let mut value = [0; 8];
    // SAFETY: it writes one such union.
    stream.context.with(|driver| unsafe { driver.cuStreamGetAttribute(stream.raw, WINDOW, &mut value) }).ok()?;
    Some(value)
}

/// The limit and a stream's window, which are put back on drop. Left as they are, they can double the next state's time.
pub(super) struct Saved {
    stream: Stream,
    limit_bytes: Option<usize>,
    window: Option<[u64; 8]>,
}

impl Saved {
    pub fn new(stream: Stream) -> Self {
        Self { limit_bytes: limit_bytes(&stream.context), window: window(&stream), stream }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        let Stream { raw, context, .. } = &self.stream;
        if let Some(saved) = self.window.filter(|&saved| Some(saved) != window(&self.stream)) {
            // SAFETY: the value is one that the driver gave for this stream.
            let _ = context.with(|driver| unsafe { driver.cuStreamSetAttribute(*raw, WINDOW, &saved) });
        }
        if let Some(saved) = self.limit_bytes.filter(|&saved| Some(saved) != limit_bytes(context)) {
            // SAFETY: the value is one that the driver gave for this context.
            let _ = context.with(|driver| unsafe { driver.cuCtxSetLimit(LIMIT, saved) });
        }
        reset(context);
    }
}
