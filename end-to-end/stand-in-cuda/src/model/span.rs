//! When a command runs.

use std::sync::{Arc, OnceLock};

#[derive(Clone, Copy)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
}

/// When a command runs. It is set once the command has started.
pub type Ticket = Arc<OnceLock<Span>>;
