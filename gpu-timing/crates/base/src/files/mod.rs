//! Where outputs go.

mod claim;
mod sink;

pub use self::{claim::Claim, sink::Sink};
