//! Which machine the stand-in plays.

use std::ffi::c_int;
use std::sync::LazyLock;

pub const CLOCK_MHZ: u64 = 1980;
pub const MULTIPROCESSORS: u64 = 132;
pub const THREADS_PER_MULTIPROCESSOR: u64 = 2048;
pub const MEMORY_BYTES: usize = 80 << 30;
pub const MEMORY_BYTES_PER_NS: u64 = 3000;

pub struct Personality {
    pub name: &'static str,
    pub devices: usize,
    /// The step of the clock that events and kernels read.
    pub tick_ns: u64,
    /// As `cuDriverGetVersion` gives it.
    pub version: c_int,
    pub release: &'static str,
    pub has_stream_waits: bool,
    pub permits_counters: bool,
    /// Whether another tool has CUPTI.
    pub has_profiler: bool,
}

const HOPPER: Personality = Personality {
    name: "hopper",
    devices: 1,
    tick_ns: 32,
    version: 13_000,
    release: "580.0",
    has_stream_waits: true,
    permits_counters: true,
    has_profiler: false,
};

const ALL: [Personality; 7] = [
    HOPPER,
    Personality { name: "coarse-tick", tick_ns: 1024, ..HOPPER },
    Personality { name: "two-devices", devices: 2, ..HOPPER },
    // A library cannot hide its own symbols, so whoever installs this one takes the newer ones out of its copy.
    Personality { name: "old-driver", version: 12_020, release: "535.0", ..HOPPER },
    Personality { name: "no-stream-waits", has_stream_waits: false, ..HOPPER },
    Personality { name: "no-counters", permits_counters: false, ..HOPPER },
    Personality { name: "no-cupti", has_profiler: true, ..HOPPER },
];

pub static PERSONALITY: LazyLock<Personality> = LazyLock::new(|| {
    let name = std::env::var("STAND_IN_CUDA").unwrap_or_else(|_| HOPPER.name.into());
    let found = ALL.into_iter().find(|personality| personality.name == name);
    found.unwrap_or_else(|| panic!("STAND_IN_CUDA is `{name}`: use one of {:?}", ALL.map(|known| known.name)))
});
