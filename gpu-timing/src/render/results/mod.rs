//! Runs, comparisons and saved profiles, in each format that the runner and the command write.

mod activities;
mod breakdown;
pub(crate) mod comparison;
pub(crate) mod csv;
mod document;
mod explanations;
pub(crate) mod headlines;
pub(crate) mod html;
pub(crate) mod list;
pub(crate) mod markdown;
mod states;
pub(crate) mod terminal;
pub(crate) mod trackers;
mod tree;

pub(crate) use document::Document;
