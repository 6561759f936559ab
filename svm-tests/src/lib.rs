//! Checks of OpenCL's shared virtual memory (SVM) and device enqueue, and the resources that they use.
//!
//! The program runs each check on a sound [`Rig`]. `tests/faults.rs` runs it on broken ones, and expects
//! it to fail.

pub mod checks;
mod device_queue;
mod gate;
mod kernel;
mod memory;
mod rig;

pub use device_queue::DeviceQueue;
pub use kernel::{Argument, compile, launch, version};
pub use memory::{Grain, Svm, buffer_of, read_buffer};
pub use rig::{Fault, Rig};
