//! Where outputs go.

pub mod claim;
pub mod sink;
