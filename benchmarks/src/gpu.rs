//! The little that the suite needs from a backend, so that each benchmark is written once.

use bytemuck::Pod;
use gpu_timing::cudarc::driver::{CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};
use gpu_timing::opencl3::event::Event;
use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::opencl3::types::CL_BLOCKING;
use gpu_timing::{Backend, Cuda, DeviceInfo, OpenCl, Outcome, WorkOutput};

/// The size of every work-group but those of one item.
pub const GROUP: usize = 256;

/// One kernel's file in each language.
#[derive(Clone, Copy)]
pub struct Source {
    /// For CUDA and OpenCL, with the macros of `portable.h`.
    pub c: &'static str,
    /// With the functions of `portable.wgsl`.
    #[cfg_attr(not(feature = "wgpu-31"), allow(dead_code))]
    pub wgsl: &'static str,
}

/// A kernel that the suite does not run on wgpu.
impl From<&'static str> for Source {
    fn from(c: &'static str) -> Self {
        Self { c, wgsl: "" }
    }
}

pub trait Gpu: Backend {
    type Buffer;
    type Kernel;
    type Queued: WorkOutput<Self>;

    const USES_WGSL: bool = false;

    fn kernel(&self, source: Source, name: &str, options: &str) -> Outcome<Self::Kernel>;
    fn zeroed(&self, bytes: usize) -> Outcome<Self::Buffer>;
    fn upload<T: Pod>(&self, values: &[T]) -> Outcome<Self::Buffer>;
    /// Fills `values` from the buffer's element `first` on, and waits for them.
    fn read<T: Pod>(&self, buffer: &Self::Buffer, first: usize, values: &mut [T]) -> Outcome;
    /// The driver's own copy of a whole buffer.
    fn copy(&self, from: &Self::Buffer, to: &mut Self::Buffer, bytes: usize) -> Outcome<Self::Queued>;
    fn wait(&self) -> Outcome;

    /// Has work run that is not returned to a benchmark. Only wgpu's is not queued already.
    fn submit(&self, _queued: &mut Self::Queued) {}

    fn download<T: Pod>(&self, buffer: &Self::Buffer, count: usize) -> Outcome<Vec<T>> {
        let mut values = bytemuck::zeroed_vec(count);
        self.read(buffer, 0, &mut values).map(|()| values)
    }

    /// Launches `groups` work-groups of `size` items.
    ///
    /// # Safety
    /// The kernel must take `buffers` and then `numbers`, and stay within the buffers.
    unsafe fn launch(
        &self,
        kernel: &Self::Kernel,
        groups: usize,
        size: usize,
        buffers: &[&Self::Buffer],
        numbers: &[u32],
    ) -> Outcome<Self::Queued>;
}

fn portable(source: Source) -> String {
    format!("{}\n#line 1\n{}", include_str!("kernels/portable.h"), source.c)
}

impl Gpu for Cuda {
    type Buffer = CudaSlice<u8>;
    type Kernel = CudaFunction;
    type Queued = ();

    fn kernel(&self, source: Source, name: &str, options: &str) -> Outcome<CudaFunction> {
        Ok(self.compile_with(&portable(source), options)?.load_function(name)?)
    }

    fn zeroed(&self, bytes: usize) -> Outcome<Self::Buffer> {
        Ok(self.stream().alloc_zeros(bytes)?)
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Outcome<Self::Buffer> {
        Ok(self.stream().clone_htod(bytemuck::cast_slice::<T, u8>(values))?)
    }

    fn read<T: Pod>(&self, buffer: &Self::Buffer, first: usize, values: &mut [T]) -> Outcome {
        let (start, bytes) = (first * size_of::<T>(), bytemuck::cast_slice_mut::<T, u8>(values));
        self.stream().memcpy_dtoh(&buffer.slice(start..start + bytes.len()), bytes)?;
        self.wait()
    }

    fn copy(&self, from: &Self::Buffer, to: &mut Self::Buffer, _: usize) -> Outcome {
        Ok(self.stream().memcpy_dtod(from, to)?)
    }

    fn wait(&self) -> Outcome {
        Ok(self.stream().synchronize()?)
    }

    unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        groups: usize,
        size: usize,
        buffers: &[&Self::Buffer],
        numbers: &[u32],
    ) -> Outcome {
        let mut launch = self.stream().launch_builder(kernel);
        for &buffer in buffers {
            launch.arg(buffer);
        }
        for number in numbers {
            launch.arg(number);
        }
        let shape = LaunchConfig {
            grid_dim: (groups.try_into()?, 1, 1),
            block_dim: (size.try_into()?, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the caller's promise. All work is on one stream, so cudarc need not know what is written.
        unsafe { launch.launch(shape) }?;
        Ok(())
    }
}

impl Gpu for OpenCl {
    type Buffer = Buffer<u8>;
    type Kernel = Kernel;
    type Queued = Event;

    fn kernel(&self, source: Source, name: &str, options: &str) -> Outcome<Kernel> {
        Ok(Kernel::create(&*self.compile_with(&portable(source), options)?, name)?)
    }

    fn zeroed(&self, bytes: usize) -> Outcome<Self::Buffer> {
        // SAFETY: there is no host pointer, and the fill covers the buffer exactly.
        unsafe {
            let mut buffer = Buffer::create(self.context(), CL_MEM_READ_WRITE, bytes, std::ptr::null_mut())?;
            self.queue().enqueue_fill_buffer(&mut buffer, &[0u8], 0, bytes, &[])?;
            Ok(buffer)
        }
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Outcome<Self::Buffer> {
        // SAFETY: there is no host pointer, and the write blocks and covers the buffer exactly.
        unsafe {
            let mut buffer =
                Buffer::create(self.context(), CL_MEM_READ_WRITE, size_of_val(values), std::ptr::null_mut())?;
            self.queue().enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, bytemuck::cast_slice(values), &[])?;
            Ok(buffer)
        }
    }

    fn read<T: Pod>(&self, buffer: &Self::Buffer, first: usize, values: &mut [T]) -> Outcome {
        let (start, bytes) = (first * size_of::<T>(), bytemuck::cast_slice_mut(values));
        // SAFETY: the read blocks, and the runtime checks its range.
        unsafe { self.queue().enqueue_read_buffer(buffer, CL_BLOCKING, start, bytes, &[]) }?;
        Ok(())
    }

    fn copy(&self, from: &Self::Buffer, to: &mut Self::Buffer, bytes: usize) -> Outcome<Event> {
        // SAFETY: the runtime checks the size.
        Ok(unsafe { self.queue().enqueue_copy_buffer(from, to, 0, 0, bytes, &[]) }?)
    }

    fn wait(&self) -> Outcome {
        Ok(self.queue().finish()?)
    }

    unsafe fn launch(
        &self,
        kernel: &Kernel,
        groups: usize,
        size: usize,
        buffers: &[&Self::Buffer],
        numbers: &[u32],
    ) -> Outcome<Event> {
        let mut launch = ExecuteKernel::new(kernel);
        // SAFETY: the caller's promise.
        unsafe {
            for &buffer in buffers {
                launch.set_arg(buffer);
            }
            for number in numbers {
                launch.set_arg(number);
            }
            Ok(launch.set_global_work_size(groups * size).set_local_work_size(size).enqueue_nd_range(self.queue())?)
        }
    }
}

/// The size of an array that the cache cannot hold, and of which the device has room for several. It
/// is a power of two.
pub fn beyond_cache_bytes(device: &DeviceInfo) -> usize {
    let wanted = (4 * device.cache_bytes.unwrap_or(64 << 20)).next_power_of_two().clamp(64 << 20, 1 << 30);
    let room =
        device.memory_bytes.map_or(u64::MAX, |bytes| bytes / 8).min(device.max_allocation_bytes.unwrap_or(u64::MAX));
    1 << wanted.min(room).ilog2()
}

/// Registers one benchmark that has a body for each backend. The options are the attribute's.
macro_rules! on_each_backend {
    ([$cuda:expr, $opencl:expr] $(<$generic:ident>)?($($parameter:ident: $type:ty),*), $($options:tt)*) => {
        const _: () = {
            use gpu_timing::{Bench, Cuda, OpenCl, Outcome, gpu_benchmark};

            #[gpu_benchmark($($options)*)]
            fn cuda$(<$generic: crate::real::Real>)?(bench: &mut Bench<Cuda>, $($parameter: $type),*) -> Outcome {
                $cuda(bench, $($parameter),*)
            }

            #[gpu_benchmark($($options)*)]
            fn opencl$(<$generic: crate::real::Real>)?(bench: &mut Bench<OpenCl>, $($parameter: $type),*) -> Outcome {
                $opencl(bench, $($parameter),*)
            }
        };
    };
}

/// Registers a body that is generic over [`Gpu`] on CUDA and OpenCL, with the suite's limit on time.
macro_rules! on_both_backends {
    ($name:literal, $body:ident $(<$generic:ident>)?($($parameters:tt)*) $($options:tt)*) => {
        crate::gpu::on_each_backend!(
            [$body::<_, $($generic)?>, $body::<_, $($generic)?>] $(<$generic>)?($($parameters)*),
            name = $name, parameters = (max_time = 0.3) $($options)*
        );
    };
}

/// Like [`on_both_backends`], and on wgpu too if the suite has it.
macro_rules! on_all_backends {
    ($name:literal, $body:ident $(<$generic:ident>)?($($parameter:ident: $type:ty),*) $($options:tt)*) => {
        crate::gpu::on_both_backends!($name, $body $(<$generic>)?($($parameter: $type),*) $($options)*);

        #[cfg(feature = "wgpu-31")]
        const _: () = {
            use gpu_timing::{Bench, Outcome, gpu_benchmark, wgpu31::Wgpu};

            #[gpu_benchmark(name = $name, parameters = (max_time = 0.3) $($options)*)]
            fn wgpu$(<$generic: crate::real::Real>)?(bench: &mut Bench<Wgpu>, $($parameter: $type),*) -> Outcome {
                $body::<_, $($generic)?>(bench, $($parameter),*)
            }
        };
    };
}

pub(crate) use {on_all_backends, on_both_backends, on_each_backend};
