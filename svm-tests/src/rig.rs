//! The device that a check runs on, and the one thing that may be broken on purpose.

use std::ops::Deref;

use gpu_timing::opencl3::kernel::Kernel;
use gpu_timing::{OpenCl, Outcome};

/// A way to break a check's work, but never its judgement.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// Replaces the first text, which the kernels' source must hold once, by the second.
    Kernel(&'static str, &'static str),
    /// Makes the host's step of this name go wrong, as it would on a bad driver.
    Step(&'static str),
}

/// A device, with at most one fault.
pub struct Rig {
    gpu: OpenCl,
    fault: Option<Fault>,
}

impl Rig {
    /// With nothing broken.
    #[must_use]
    pub fn sound(gpu: &OpenCl) -> Self {
        Self { gpu: gpu.clone(), fault: None }
    }

    /// With `fault`.
    ///
    /// # Safety
    /// A changed kernel must keep within the memory that the check gives it.
    #[must_use]
    pub unsafe fn broken(gpu: &OpenCl, fault: Fault) -> Self {
        Self { gpu: gpu.clone(), fault: Some(fault) }
    }

    pub(crate) fn kernel(&self, source: &str, name: &str) -> Outcome<Kernel> {
        match self.fault {
            Some(Fault::Kernel(right, wrong)) => {
                assert_eq!(source.matches(right).count(), 1, "the kernels must hold `{right}` once");
                crate::compile(self, &source.replace(right, wrong), name)
            }
            _ => crate::compile(self, source, name),
        }
    }

    pub(crate) fn breaks(&self, step: &str) -> bool {
        matches!(self.fault, Some(Fault::Step(broken)) if broken == step)
    }

    /// `right`, unless this step is the broken one.
    pub(crate) fn pick<T>(&self, step: &str, right: T, wrong: T) -> T {
        if self.breaks(step) { wrong } else { right }
    }
}

impl Deref for Rig {
    type Target = OpenCl;

    fn deref(&self) -> &OpenCl {
        &self.gpu
    }
}
