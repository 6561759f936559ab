//! Regions in a molecular-dynamics step on two OpenCL queues, with each command tracked for its busy time.
//!
//! Try `GPU_TIMING_TRACE=trace.json` and `GPU_TIMING_BUDGET=1%`.

use std::ptr::null_mut;

use examples::md::{self, ATOMS, Locality, Nonbonded, WIDTH};
use gpu_timing::opencl3::command_queue::CommandQueue;
use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use gpu_timing::opencl3::types::{CL_BLOCKING, cl_mem};
use gpu_timing::{OpenCl, Outcome, Profile, gpu_region, track};

struct Part {
    locality: Locality,
    queue: CommandQueue,
    prune: Kernel,
    nonbonded: Kernel,
    positions: Buffer<f32>,
    outer: Buffer<i32>,
    inner: Buffer<i32>,
    forces: Buffer<f32>,
}

impl Part {
    fn launch(&self, kernel: &Kernel, [pairs, output]: [cl_mem; 2]) -> Outcome {
        let mut launch = ExecuteKernel::new(kernel);
        // SAFETY: both kernels take the positions, a pair list and an output, at the sizes that they were compiled for.
        track(&unsafe {
            launch.set_arg(&self.positions).set_arg(&pairs).set_arg(&output);
            launch.set_global_work_size(ATOMS).enqueue_nd_range(&self.queue)
        }?);
        Ok(self.queue.flush()?)
    }
}

impl Nonbonded for Part {
    #[gpu_region(on = self.queue, label = self.locality)]
    fn upload(&mut self, positions: &[f32]) -> Outcome {
        // SAFETY: the copy ends before the call does.
        track(&unsafe { self.queue.enqueue_write_buffer(&mut self.positions, CL_BLOCKING, 0, positions, &[]) }?);
        Ok(())
    }

    #[gpu_region(name = "pair list", on = self.queue, label = self.locality)]
    fn upload_pair_list(&mut self, pairs: &[i32]) -> Outcome {
        // SAFETY: as above.
        track(&unsafe { self.queue.enqueue_write_buffer(&mut self.outer, CL_BLOCKING, 0, pairs, &[]) }?);
        Ok(())
    }

    #[gpu_region(on = self.queue, label = self.locality)]
    fn prune(&mut self) -> Outcome {
        self.launch(&self.prune, [self.outer.get(), self.inner.get()])
    }

    #[gpu_region(name = "non-bonded", on = self.queue, label = self.locality)]
    fn compute(&mut self) -> Outcome {
        self.launch(&self.nonbonded, [self.inner.get(), self.forces.get()])
    }

    #[gpu_region(on = self.queue, label = self.locality)]
    fn download(&mut self, forces: &mut [f32]) -> Outcome {
        // SAFETY: the copy ends before the call does.
        track(&unsafe { self.queue.enqueue_read_buffer(&self.forces, CL_BLOCKING, 0, forces, &[]) }?);
        Ok(())
    }
}

fn buffer<T>(gpu: &OpenCl, length: usize) -> Outcome<Buffer<T>> {
    // SAFETY: there is no host pointer.
    Ok(unsafe { Buffer::create(gpu.context(), CL_MEM_READ_WRITE, length, null_mut()) }?)
}

fn main() -> Outcome {
    let Ok(gpu) = OpenCl::open(0).inspect_err(|cause| println!("skipped: OpenCL: {cause}")) else { return Ok(()) };
    let program = gpu.compile_with(md::KERNELS, md::defines())?;
    // Before the queues, which get profiling only if regions are on.
    let profile = Profile::start()?;
    md::simulate(&profile, |locality| {
        Ok(Part {
            locality,
            queue: CommandQueue::create_default(gpu.context(), gpu_timing::queue_properties())?,
            prune: Kernel::create(&program, "prune")?,
            nonbonded: Kernel::create(&program, "nonbonded")?,
            positions: buffer(&gpu, 3 * ATOMS)?,
            outer: buffer(&gpu, ATOMS * WIDTH)?,
            inner: buffer(&gpu, ATOMS * WIDTH)?,
            forces: buffer(&gpu, 3 * ATOMS)?,
        })
    })
}
