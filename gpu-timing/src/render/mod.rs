//! Figures as people and other programs read them, one format a file.

pub(crate) mod claim;
pub(crate) mod escape;
mod indent;
mod kernels;
mod regions;
#[cfg(feature = "harness")]
pub(crate) mod results;
#[cfg(feature = "harness")]
mod run;
pub(crate) mod sink;
pub(crate) mod table;
#[cfg(feature = "regions")]
pub(crate) mod trace;
pub(crate) mod units;
