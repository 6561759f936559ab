//! Regions while a profile runs, or a profiler is attached.
//!
//! Each thread keeps its open regions to itself (`local`) and writes closed ones in a `ledger` of its own, so
//! threads share a lock only for what is new, such as a row or a stream. A `report` adds the ledgers up.
//!
//! Under a tracer, threads write their `launches` down, and a thread of ours does the `attribution` of its records.
//!
//! Locks are taken in this order: the attribution, the list of ledgers, a ledger, a timeline, the trace, then the tree
//! or the places.

mod attribution;
mod budget;
mod call;
mod entry;
pub(crate) mod exit;
mod label;
mod launches;
mod ledger;
mod ledgers;
mod listener;
mod local;
mod names;
mod overlap;
mod places;
mod recording;
mod report;
mod running;
mod session;
#[cfg(test)]
mod simulated;
mod split;
mod task;
#[cfg(test)]
mod tests;
mod thread;
mod ticker;
mod timeline;
mod totals;
pub(crate) mod trace;
mod tree;

pub(super) use entry::{close, open};
pub(super) use names::keep;
pub use recording::{Method, OpenTrace, Recording};
pub(super) use running::is_on;
pub(super) use running::is_recording;
pub(super) use task::Task;
pub(super) use thread::track;
pub(crate) use ticker::Ticker;
#[cfg(feature = "tracing")]
pub(super) use {entry::open_under, local::Parent, thread::innermost};
