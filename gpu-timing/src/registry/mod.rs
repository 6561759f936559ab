//! What the attributes submit, and what their generated code calls. It is one way to fill a [`Suite`](crate::Suite).

// Its `pub` items are for generated code, and hidden from users.
#![allow(missing_docs)]

mod deviation;
mod dimension;
mod entry;
pub mod returned;
mod subject;

pub use deviation::Deviation;
pub use dimension::Typed;
pub use entry::Entry;
pub use subject::Subject;
