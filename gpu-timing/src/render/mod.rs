//! Results as people and other programs read them, one format a file.

mod activities;
#[allow(dead_code)]
pub(crate) mod comparison;
pub(crate) mod csv;
pub(crate) mod escape;
pub(crate) mod list;
pub(crate) mod markdown;
mod states;
pub(crate) mod table;
pub(crate) mod terminal;
pub(crate) mod units;
