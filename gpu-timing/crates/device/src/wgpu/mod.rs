//! The wgpu backend. wgpu's major versions have types of their own, so `backend.rs` is compiled once for each.

#![allow(clippy::duplicate_mod)]

use crate::api::Entry;

const NAME: &str = "wgpu";

#[cfg(feature = "wgpu-30")]
#[path = "."]
pub mod v30 {
    pub use ::wgpu30 as wgpu;

    #[path = "backend.rs"]
    pub mod backend;
}

#[cfg(feature = "wgpu-31")]
#[path = "."]
pub mod v31 {
    pub use ::wgpu31 as wgpu;

    #[path = "backend.rs"]
    pub mod backend;
}

pub(crate) const ENTRY: Entry = Entry {
    takes_recorded_commands: true,
    take: |output| {
        let takers: &[fn(_) -> _] = &[
            #[cfg(feature = "wgpu-30")]
            v30::backend::take,
            #[cfg(feature = "wgpu-31")]
            v31::backend::take,
        ];
        takers.iter().find_map(|take| take(output))
    },
    // Every version lists the devices in one order.
    ..Entry::new(NAME, cfg_select! { feature = "wgpu-31" => v31::backend::discover, _ => v30::backend::discover })
};
