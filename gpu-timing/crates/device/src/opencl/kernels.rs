//! What the driver tells of compiled kernels.

use std::sync::{Arc, Mutex};

use base::{Result, lock};
use litemap::LiteMap;
use opencl3::context::Context;
use opencl3::kernel::create_program_kernels;
use opencl3::program::Program;
use opencl3::types::{cl_context, cl_device_id};

use super::calls::failed;
use crate::api::{CompiledKernel, Programs};

/// What each of our own contexts has compiled. They last as long as the process.
static PROGRAMS: Mutex<LiteMap<usize, Arc<Programs<Program>>>> = Mutex::new(LiteMap::new());

pub(super) fn programs_of(context: &Context) -> Arc<Programs<Program>> {
    lock(&PROGRAMS).entry(context.get().addr()).or_insert_with(|| Arc::new(Programs::new())).clone()
}

/// There are none for a context that is not one of ours.
pub(super) fn compiled_for(context: cl_context, device: cl_device_id) -> Result<Vec<CompiledKernel>> {
    let (programs, mut kernels) = (lock(&PROGRAMS).get(&context.addr()).cloned(), Vec::new());
    for program in programs.iter().flat_map(|programs| programs.in_use()) {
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
