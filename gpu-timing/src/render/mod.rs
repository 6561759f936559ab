//! Results as people and other programs read them, one format a file.

mod activities;
pub(crate) mod comparison;
pub(crate) mod csv;
mod document;
pub(crate) mod escape;
pub(crate) mod headlines;
pub(crate) mod html;
pub(crate) mod list;
pub(crate) mod markdown;
mod states;
pub(crate) mod table;
pub(crate) mod terminal;
pub(crate) mod trackers;
mod tree;
pub(crate) mod units;

pub(crate) use document::Document;
