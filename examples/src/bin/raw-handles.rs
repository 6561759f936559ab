//! Streams, queues and events that another binding, or C code, owns. The drivers' plain calls stand in
//! for that binding here. gpu-timing borrows each handle, and never destroys it.

use gpu_timing::cudarc::driver::result as cuda;
use gpu_timing::opencl3::command_queue::{self as cl, CL_QUEUE_PROFILING_ENABLE};
use gpu_timing::opencl3::error_codes::ClError;
use gpu_timing::opencl3::event::release_event;
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use gpu_timing::{Bench, Command, Cuda, OpenCl, Outcome, Target, gpu_benchmark};

const BYTES: usize = 64 << 20;

#[gpu_benchmark(name = "fill")]
fn on_cuda(bench: &mut Bench<Cuda>) -> Outcome {
    let stream = cuda::stream::create(cuda::stream::StreamKind::NonBlocking)?;
    // SAFETY: the stream and the memory are freed only after the measurement.
    unsafe {
        let memory = cuda::malloc_sync(BYTES)?;
        bench.on(Target::from_raw_cuda_stream(stream)?).writes::<u8>(BYTES);
        let measured = bench.run(|| Ok(cuda::memset_d8_async(memory, 7, BYTES, stream)?));
        cuda::free_sync(memory)?;
        cuda::stream::destroy(stream)?;
        measured
    }
}

#[gpu_benchmark(name = "fill")]
fn on_opencl(bench: &mut Bench<OpenCl>) -> Outcome {
    let gpu = bench.device();
    let (context, pattern) = (gpu.context(), 7u32);
    // SAFETY: the fill covers the buffer, and each handle is released once, after it was borrowed.
    unsafe {
        let buffer = Buffer::<u8>::create(context, CL_MEM_READ_WRITE, BYTES, std::ptr::null_mut())?;
        let queue = cl::create_command_queue(context.get(), context.default_device(), CL_QUEUE_PROFILING_ENABLE)
            .map_err(ClError)?;
        bench.on(Target::from_raw_opencl_queue(queue)?).writes::<u8>(BYTES);
        let measured = bench.run(|| {
            let filled = cl::enqueue_fill_buffer(
                queue,
                buffer.get(),
                (&raw const pattern).cast(),
                4,
                0,
                BYTES,
                0,
                std::ptr::null(),
            );
            let event = filled.map_err(ClError)?;
            let command = Command::from_raw_opencl_event(event);
            release_event(event).map_err(ClError)?;
            Ok(command?)
        });
        cl::release_command_queue(queue).map_err(ClError)?;
        measured
    }
}

gpu_timing::main!();
