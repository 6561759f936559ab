//! Stopwatches for device work.

mod group;
mod single;

pub use group::TimerGroup;
pub use single::Timer;
