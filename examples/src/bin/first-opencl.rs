//! A first benchmark on OpenCL. The work returns its event, whose own timestamps give the time.

use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use gpu_timing::opencl3::types::CL_BLOCKING;
use gpu_timing::{Bench, OpenCl, Outcome, gpu_benchmark};

const SOURCE: &str = "kernel void count(global uint *out) { out[get_global_id(0)] = get_global_id(0); }";

#[gpu_benchmark(axes = (n = pow2([16, 24])))]
fn count(bench: &mut Bench<OpenCl>, n: usize) -> Outcome {
    let gpu = bench.device();
    let kernel = Kernel::create(&*gpu.compile(SOURCE)?, "count")?;
    // SAFETY: there is no host pointer.
    let out = unsafe { Buffer::<u32>::create(gpu.context(), CL_MEM_WRITE_ONLY, n, std::ptr::null_mut()) }?;
    bench.items(n).writes::<u32>(n);
    bench.run(|| {
        // SAFETY: there is one work-item for each element.
        Ok(unsafe { ExecuteKernel::new(&kernel).set_arg(&out).set_global_work_size(n).enqueue_nd_range(gpu.queue()) }?)
    })?;

    let mut result = vec![0; n];
    // SAFETY: the read blocks, and the vector is the buffer's size.
    unsafe { gpu.queue().enqueue_read_buffer(&out, CL_BLOCKING, 0, &mut result, &[]) }?;
    assert!(result.into_iter().eq(0..n as u32));
    Ok(())
}

gpu_timing::main!();
