//! Regions while a profile runs.
//!
//! Each thread keeps its open regions to itself ([`thread`]) and writes closed ones in a [`ledger`] of its own, so
//! threads share a lock only for what is new, such as a row or a stream. A [`report`] adds the ledgers up.
//!
//! Locks are taken in this order: the list of ledgers, a ledger, a timeline, the trace, then the tree or the places.

mod budget;
mod call;
mod label;
mod ledger;
mod ledgers;
mod overlap;
mod places;
mod recording;
mod report;
mod running;
mod session;
#[cfg(test)]
mod simulated;
#[cfg(test)]
mod tests;
mod thread;
mod timeline;
mod totals;
pub(crate) mod trace;
mod tree;

pub(crate) use recording::Recording;
pub(crate) use running::is_on;
#[cfg(any(feature = "opencl", test))]
pub(super) use thread::track;
pub(super) use thread::{close, open};
