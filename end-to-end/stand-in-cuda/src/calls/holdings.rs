//! Tells a test what the process holds. NVIDIA's libraries have no such call.

use super::nvrtc::programs;
use crate::driver::{Role, driver};
use crate::ffi::Out;
use crate::model::memory::Kind;
use crate::status::Result;

/// Writes a line of `name=count` for each kind of thing.
#[unsafe(no_mangle)]
extern "C" fn stand_in_cuda_holdings(text: Out<u8>, room: usize) -> Result {
    let mut driver = driver();
    let made_streams = driver.streams.iter().filter(|(_, it)| matches!(it.role, Role::Blocking | Role::NonBlocking));
    let counts = [
        ("streams", made_streams.count()),
        ("contexts", driver.contexts.iter().count()),
        ("context retains", driver.primaries.values().map(|(_, retains)| retains).sum()),
        ("context pushes", driver.threads.values().map(|thread| thread.pushes).sum()),
        ("changed capture modes", driver.threads.values().filter(|thread| thread.capture_mode != 0).count()),
        ("events", driver.events.iter().count()),
        ("modules", driver.modules.iter().count()),
        ("captures", driver.captures.iter().count()),
        ("graphs", driver.graphs.iter().count()),
        ("executable graphs", driver.executables.iter().count()),
        ("device allocations", driver.timeline.memory.of_kind(Kind::Device).count()),
        ("pinned allocations", driver.timeline.memory.of_kind(Kind::Pinned).count()),
        ("NVRTC programs", programs().iter().count()),
    ];
    // SAFETY: the caller gives the room.
    unsafe { text.set_text(&counts.map(|(name, count)| format!("{name}={count}\n")).concat(), room) }
}
