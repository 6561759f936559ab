//! What the driver tells of compiled kernels.

use opencl3::kernel::create_program_kernels;
use opencl3::types::cl_context;

use super::{OPEN, failed};
use crate::device::inspection::CompiledKernel;
use crate::error::{Result, lock};

/// There are none for a context that is not one of ours.
pub(super) fn compiled_for(context: cl_context) -> Result<Vec<CompiledKernel>> {
    let Some(gpu) = lock(&OPEN).values().find(|gpu| gpu.context().get() == context).cloned() else {
        return Ok(Vec::new());
    };
    let (device, mut kernels) = (gpu.context().default_device(), Vec::new());
    for program in gpu.0.programs.in_use() {
        for kernel in create_program_kernels(&program).map_err(failed("clCreateKernelsInProgram"))? {
            kernels.push(CompiledKernel {
                name: kernel.function_name().map_err(failed("clGetKernelInfo"))?,
                // OpenCL's local memory is what CUDA calls shared, and its private memory is CUDA's local.
                shared_bytes: kernel.get_local_mem_size(device).ok(),
                local_bytes: kernel.get_private_mem_size(device).ok(),
                most_threads: kernel.get_work_group_size(device).ok().map(|size| size as u64),
                thread_multiple: kernel.get_work_group_size_multiple(device).ok().map(|size| size as u64),
            });
        }
    }
    Ok(kernels)
}
