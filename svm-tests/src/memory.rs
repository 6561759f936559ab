//! Allocations of each kind of SVM. opencl3's `SvmVec` picks the kind by itself, so it cannot test one.

use std::alloc::{Layout, LayoutError, alloc_zeroed, dealloc};
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use gpu_timing::opencl3::command_queue::{CommandQueue, enqueue_svm_map, enqueue_svm_unmap};
use gpu_timing::opencl3::error_codes::ClError;
use gpu_timing::opencl3::event::Event;
use gpu_timing::opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_SVM_ATOMICS,
    CL_MEM_SVM_FINE_GRAIN_BUFFER, svm_alloc, svm_free,
};
use gpu_timing::opencl3::types::{CL_BLOCKING, cl_map_flags, cl_svm_mem_flags};
use gpu_timing::{AxisValue, Capability, OpenCl, Outcome};

/// A kind of SVM.
#[derive(Debug, Clone, Copy, PartialEq, Eq, AxisValue)]
pub enum Grain {
    /// From `clSVMAlloc`, and mapped before the host uses it.
    Coarse,
    /// From `clSVMAlloc`, and never mapped.
    Fine,
    /// Like `Fine`, with atomics that host and device share.
    Atomic,
    /// From the host's own allocator.
    System,
}

impl Grain {
    /// What the device would need for this kind and does not advertise, if anything.
    #[must_use]
    pub fn lacking(self, gpu: &OpenCl) -> Option<Capability> {
        let needed: &[_] = match self {
            Self::Coarse => &[Capability::SvmCoarseGrainBuffer],
            Self::Fine => &[Capability::SvmFineGrainBuffer],
            Self::Atomic => &[Capability::SvmFineGrainBuffer, Capability::SvmAtomics],
            Self::System => &[Capability::SvmFineGrainSystem],
        };
        needed.iter().copied().find(|&capability| !gpu.info().supports(capability))
    }

    fn flags(self) -> cl_svm_mem_flags {
        match self {
            Self::Coarse | Self::System => 0,
            Self::Fine => CL_MEM_SVM_FINE_GRAIN_BUFFER,
            Self::Atomic => CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS,
        }
    }
}

/// One allocation of `T`, which must be plain data that any bits are valid for.
pub struct Svm<T> {
    gpu: OpenCl,
    grain: Grain,
    start: *mut T,
    len: usize,
}

impl<T: Copy> Svm<T> {
    /// Room for `len` values, with no page touched.
    pub fn new(gpu: &OpenCl, grain: Grain, len: usize) -> Outcome<Self> {
        Self::with_flags(gpu, grain, len, CL_MEM_READ_WRITE, 0)
    }

    /// Like [`Svm::new`], with `clSVMAlloc`'s access flags and alignment.
    pub(crate) fn with_flags(
        gpu: &OpenCl,
        grain: Grain,
        len: usize,
        access: cl_svm_mem_flags,
        alignment: u32,
    ) -> Outcome<Self> {
        let layout = heap_layout::<T>(len)?;
        let start = match grain {
            Grain::System if layout.size() == 0 => null_mut(),
            // SAFETY: the size is not zero.
            Grain::System => unsafe { alloc_zeroed(layout) }.cast(),
            // SAFETY: the context is valid, and the runtime checks the rest.
            _ => unsafe { svm_alloc(gpu.context().get(), access | grain.flags(), layout.size(), alignment) }
                .unwrap_or(null_mut()),
        };
        if start.is_null() {
            return Err(format!("{} bytes of {grain:?} SVM could not be allocated", layout.size()).into());
        }
        Ok(Self { gpu: gpu.clone(), grain, start: start.cast(), len })
    }

    /// An allocation that holds `values`.
    pub fn of(gpu: &OpenCl, grain: Grain, values: &[T]) -> Outcome<Self> {
        let mut svm = Self::new(gpu, grain, values.len())?;
        svm.write(values)?;
        Ok(svm)
    }

    /// The address of the value at `index`, for host and device alike.
    #[must_use]
    pub fn at(&self, index: usize) -> *mut T {
        assert!(index < self.len, "{index} is outside an allocation of {}", self.len);
        self.start.wrapping_add(index)
    }

    /// Replaces all the values.
    pub fn write(&mut self, values: &[T]) -> Outcome {
        self.access(self.gpu.queue(), CL_MAP_WRITE, |memory| memory.copy_from_slice(values))
    }

    /// Copies the values out. Only a coarse grain waits for the queue, by its map.
    pub fn read(&self) -> Outcome<Vec<T>> {
        self.read_through(self.gpu.queue())
    }

    pub(crate) fn read_through(&self, queue: &CommandQueue) -> Outcome<Vec<T>> {
        self.access(queue, CL_MAP_READ, |memory| memory.to_vec())
    }

    /// Maps for reading and writing if the grain is coarse, calls `visit`, and unmaps.
    pub fn update(&mut self, visit: impl FnOnce(&mut [T])) -> Outcome {
        self.access(self.gpu.queue(), CL_MAP_READ | CL_MAP_WRITE, visit)
    }

    fn access<R>(&self, queue: &CommandQueue, flags: cl_map_flags, visit: impl FnOnce(&mut [T]) -> R) -> Outcome<R> {
        let (queue, start, bytes) = (queue.get(), self.start.cast(), self.len * size_of::<T>());
        let is_mapped = self.grain == Grain::Coarse;
        // SAFETY: the range is this allocation, and the slice lives only while that is mapped. Whoever
        // queued a command on it promised not to look before that command ends.
        unsafe {
            if is_mapped {
                Event::new(enqueue_svm_map(queue, CL_BLOCKING, flags, start, bytes, 0, null()).map_err(ClError)?);
            }
            let visited = visit(std::slice::from_raw_parts_mut(self.start, self.len));
            if is_mapped {
                Event::new(enqueue_svm_unmap(queue, start, 0, null()).map_err(ClError)?).wait()?;
            }
            Ok(visited)
        }
    }

    /// Gives up the allocation, for `clEnqueueSVMFree`.
    pub(crate) fn into_raw(mut self) -> *const c_void {
        std::mem::replace(&mut self.start, null_mut()).cast()
    }
}

impl<T> Svm<T> {
    /// Frees it. Unlike a drop, this does not wait for the queue.
    ///
    /// # Safety
    /// No unfinished command may use it.
    pub unsafe fn free_at_once(mut self) {
        self.free();
    }

    fn free(&mut self) {
        let start = std::mem::replace(&mut self.start, null_mut());
        // SAFETY: the allocation is ours, and goes back the way that it came.
        unsafe {
            match self.grain {
                Grain::System => dealloc(start.cast(), heap_layout::<T>(self.len).expect("it was allocated")),
                _ => drop(svm_free(self.gpu.context().get(), start.cast())),
            }
        }
    }
}

impl<T> Drop for Svm<T> {
    fn drop(&mut self) {
        if !self.start.is_null() {
            // A free does not wait for the commands that use the memory.
            let _ = self.gpu.queue().finish();
            self.free();
        }
    }
}

/// Aligned for a kernel's `uint4`. More would make the allocator zero every page itself.
fn heap_layout<T>(len: usize) -> Result<Layout, LayoutError> {
    Layout::array::<T>(len)?.align_to(16)
}

/// A plain buffer that holds `values`.
pub fn buffer_of(gpu: &OpenCl, values: &[u32]) -> Outcome<Buffer<u32>> {
    let (flags, source) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, values.as_ptr().cast_mut().cast());
    // SAFETY: the buffer takes a copy of exactly that slice.
    Ok(unsafe { Buffer::create(gpu.context(), flags, values.len(), source) }?)
}

/// The first `len` values of a plain buffer, once the queue has got that far.
pub fn read_buffer(gpu: &OpenCl, buffer: &Buffer<u32>, len: usize) -> Outcome<Vec<u32>> {
    let mut values = vec![0; len];
    // SAFETY: the read blocks, and the runtime checks its size.
    unsafe { gpu.queue().enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut values, &[]) }?;
    Ok(values)
}
