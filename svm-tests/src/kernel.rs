//! Builds and launches kernels.

use std::ptr::null;

use gpu_timing::opencl3::device::Device;
use gpu_timing::opencl3::event::Event;
use gpu_timing::opencl3::kernel::Kernel;
use gpu_timing::opencl3::memory::Buffer;
use gpu_timing::{OpenCl, Outcome};

use crate::Svm;

/// The size of a work-group, in a launch of at least this many items.
pub(crate) const GROUP: usize = 64;

/// The device's version, such as `OpenCL 3.0 CUDA`.
pub fn version(gpu: &OpenCl) -> Outcome<String> {
    Ok(Device::new(gpu.context().default_device()).version()?)
}

/// The kernel `name`, built as the newest OpenCL C that the device is sure to have.
pub fn compile(gpu: &OpenCl, source: &str, name: &str) -> Outcome<Kernel> {
    // A 3.x device need not have 2.0, and PoCL refuses it.
    let is_2 = version(gpu)?.starts_with("OpenCL 2.");
    let program = gpu.compile_with(source, if is_2 { "-cl-std=CL2.0" } else { "-cl-std=CL3.0" })?;
    Ok(Kernel::create(&program, name)?)
}

/// A value for a kernel's parameter. A raw pointer or an [`Svm`] is set as SVM.
pub trait Argument {
    /// Sets the parameter at `index`.
    ///
    /// # Safety
    /// The parameter must be of this type.
    unsafe fn set(&self, kernel: &Kernel, index: u32) -> Outcome;
}

macro_rules! by_value {
    ($($type:ty),*) => {$(
        impl Argument for $type {
            unsafe fn set(&self, kernel: &Kernel, index: u32) -> Outcome {
                // SAFETY: the caller promises the type.
                Ok(unsafe { kernel.set_arg(index, self) }?)
            }
        }
    )*};
}

by_value!(u32, u64, usize, [u32; 8], Buffer<u32>);

impl<T> Argument for *mut T {
    unsafe fn set(&self, kernel: &Kernel, index: u32) -> Outcome {
        // SAFETY: the caller promises the type.
        Ok(unsafe { kernel.set_arg_svm_pointer(index, self.cast()) }?)
    }
}

impl<T: Copy> Argument for Svm<T> {
    unsafe fn set(&self, kernel: &Kernel, index: u32) -> Outcome {
        // SAFETY: the caller promises the type.
        unsafe { self.at(0).set(kernel, index) }
    }
}

/// Sets the first arguments, and queues `items` work-items in groups of 64, or in one smaller group.
///
/// # Safety
/// The arguments must be the kernel's, and hold all that it touches. The host must not touch the same
/// bytes until the kernel ends, except by atomics.
pub unsafe fn launch(gpu: &OpenCl, kernel: &Kernel, items: usize, arguments: &[&dyn Argument]) -> Outcome<Event> {
    // SAFETY: the caller promises the arguments, and there is one dimension.
    unsafe {
        for (index, argument) in (0..).zip(arguments) {
            argument.set(kernel, index).map_err(|error| format!("argument {index} was refused with {error}"))?;
        }
        let queued = gpu.queue().enqueue_nd_range_kernel(kernel.get(), 1, null(), &items, &items.min(GROUP), &[]);
        queued.map_err(|error| format!("the launch was refused with {error}").into())
    }
}
