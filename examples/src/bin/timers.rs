//! A stopwatch on whichever devices there are, with no harness.

use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use gpu_timing::{Cuda, Host, OpenCl, Outcome, Target, Timer, TimerGroup};

const BYTES: usize = 64 << 20;

fn main() -> Outcome {
    let cuda = Cuda::open(0).inspect_err(|error| println!("skipped: CUDA: {error}")).ok();
    let opencl = OpenCl::open(0).inspect_err(|error| println!("skipped: OpenCL: {error}")).ok();
    let targets = [Some(Target::from(Host)), cuda.as_ref().map(Target::from), opencl.as_ref().map(Target::from)];
    let mut all = TimerGroup::new(targets.into_iter().flatten())?;
    all.start()?;

    if let Some(gpu) = &cuda {
        let (mut memory, mut timer) = (gpu.stream().alloc_zeros::<u8>(BYTES)?, Timer::new(gpu.stream())?);
        timer.start()?;
        gpu.stream().memset_zeros(&mut memory)?;
        timer.stop()?;
        println!("CUDA: ready at once: {}, elapsed: {:?}", timer.ready()?, timer.elapsed()?);
    }
    if let Some(gpu) = &opencl {
        // SAFETY: there is no host pointer.
        let mut memory =
            unsafe { Buffer::<u8>::create(gpu.context(), CL_MEM_READ_WRITE, BYTES, std::ptr::null_mut()) }?;
        let mut timer = Timer::new(gpu.queue())?;
        timer.start()?;
        // SAFETY: the fill covers the buffer.
        unsafe { gpu.queue().enqueue_fill_buffer(&mut memory, &[7], 0, BYTES, &[]) }?;
        timer.stop()?;
        println!("OpenCL: ready at once: {}, elapsed: {:?}", timer.ready()?, timer.elapsed()?);
    }

    all.stop()?;
    println!("all of it, on each: {:?}, longest: {:?}", all.elapsed_each()?, all.elapsed()?);
    Ok(())
}
