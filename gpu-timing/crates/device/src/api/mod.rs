//! What a backend provides, and all that the rest of gpu-timing knows of one. It names no backend.

mod abilities;
mod backend;
pub mod callbacks;
pub mod command;
mod compile;
mod inspection;
pub mod process;
mod sampler;
mod shelf;
mod target;
mod tick;
mod timebase;
mod tracer;
mod traits;

pub use self::{abilities::*, backend::*, command::*, compile::*, inspection::*};
pub use self::{sampler::*, target::*, timebase::*, tracer::*, traits::*};
#[allow(unused_imports)]
pub(crate) use self::{shelf::*, tick::*};
