//! Results as people and other programs read them, one format a file.

#[cfg(feature = "harness")]
mod activities;
#[cfg(feature = "harness")]
pub(crate) mod comparison;
#[cfg(feature = "harness")]
pub(crate) mod csv;
#[cfg(feature = "harness")]
mod document;
pub(crate) mod escape;
#[cfg(feature = "harness")]
pub(crate) mod headlines;
#[cfg(feature = "harness")]
pub(crate) mod html;
#[cfg(feature = "harness")]
pub(crate) mod list;
#[cfg(feature = "harness")]
pub(crate) mod markdown;
#[cfg(feature = "harness")]
mod states;
pub(crate) mod table;
#[cfg(feature = "harness")]
pub(crate) mod terminal;
#[cfg(feature = "harness")]
pub(crate) mod trackers;
#[cfg(feature = "harness")]
mod tree;
pub(crate) mod units;

#[cfg(feature = "harness")]
pub(crate) use document::Document;
#[cfg(feature = "harness")]
mod breakdown;
mod regions;
pub(crate) mod sink;
#[cfg(feature = "regions")]
pub(crate) mod trace;
