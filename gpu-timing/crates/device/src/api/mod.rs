//! What a backend provides, and all that the rest of gpu-timing knows of one. It names no backend.

pub mod abilities;
mod backend;
pub mod callbacks;
pub mod command;
pub(crate) mod compile;
pub mod inspection;
pub mod process;
pub mod sampler;
mod target;
pub(crate) mod tick;
pub mod timebase;
pub mod tracer;
pub mod traits;

pub(crate) use backend::Sealed;
pub use backend::{Annotator, Backend, Discovery, Entry, HasKind, Opened, entry_of, open, opened};
pub use compile::CompilerOptions;
pub use target::{Mark, Queue, QueueId, Target};
