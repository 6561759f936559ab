//! What the attributes submit, and what their generated code calls.

// Its `pub` items are for generated code, and hidden from users.
#![allow(missing_docs)]

mod baseline;
mod catalog;
mod deviation;
mod dimension;
mod entry;
mod subject;

pub(crate) use catalog::{Listed, catalog};
pub use deviation::Deviation;
pub(crate) use dimension::{AxisSpec, MAX_STATES};
pub use dimension::{Dimension, Typed};
pub use entry::{Call, Entry, Kind};
pub use subject::{Returned, Subject};
