//! A test that runs on every OpenCL device that has double precision, and is ignored on the rest.

use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_WRITE_ONLY};
use gpu_timing::opencl3::types::CL_BLOCKING;
use gpu_timing::{OpenCl, Outcome, gpu_test};

#[gpu_test(requires = [Fp64], axes = (x = [2.0, 1e300]))]
fn square_roots_are_correctly_rounded(gpu: &OpenCl, x: f64) -> Outcome {
    let kernel =
        Kernel::create(&*gpu.compile("kernel void root(global double *out, double x) { *out = sqrt(x); }")?, "root")?;
    let mut root = [0.0];
    // SAFETY: the arguments are the kernel's, and the read blocks.
    unsafe {
        let out = Buffer::<f64>::create(gpu.context(), CL_MEM_WRITE_ONLY, 1, std::ptr::null_mut())?;
        ExecuteKernel::new(&kernel).set_arg(&out).set_arg(&x).set_global_work_size(1).enqueue_nd_range(gpu.queue())?;
        gpu.queue().enqueue_read_buffer(&out, CL_BLOCKING, 0, &mut root, &[])?;
    }
    assert_eq!(root, [x.sqrt()]);
    Ok(())
}

gpu_timing::main!(tests);
