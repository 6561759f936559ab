//! Runs states in another process, so that a crash or a hang costs one state.

mod execute;
mod link;
mod protocol;
mod serve;
mod supervisor;

pub(super) use execute::Executor;
pub(super) use protocol::{Job, Outline};
pub(super) use serve::{FLAG, serve};
pub(super) use supervisor::{Supervisor, Waiting};
