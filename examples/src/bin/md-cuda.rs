//! Regions in a molecular-dynamics step on two CUDA streams.
//!
//! Try `GPU_TIMING_TRACE=trace.json` and `GPU_TIMING_BUDGET=1%`.

use std::sync::Arc;

use examples::md::{self, ATOMS, Locality, Nonbonded, WIDTH};
use gpu_timing::cudarc::driver::{CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Outcome, Profile, gpu_region};

const LAUNCH: LaunchConfig =
    LaunchConfig { grid_dim: (ATOMS.div_ceil(64) as u32, 1, 1), block_dim: (64, 1, 1), shared_mem_bytes: 0 };

struct Part {
    locality: Locality,
    stream: Arc<CudaStream>,
    prune: CudaFunction,
    nonbonded: CudaFunction,
    positions: CudaSlice<f32>,
    outer: CudaSlice<i32>,
    inner: CudaSlice<i32>,
    forces: CudaSlice<f32>,
}

impl Nonbonded for Part {
    #[gpu_region(on = self.stream, label = self.locality)]
    fn upload(&mut self, positions: &[f32]) -> Outcome {
        Ok(self.stream.memcpy_htod(positions, &mut self.positions)?)
    }

    #[gpu_region(name = "pair list", on = self.stream, label = self.locality)]
    fn upload_pair_list(&mut self, pairs: &[i32]) -> Outcome {
        Ok(self.stream.memcpy_htod(pairs, &mut self.outer)?)
    }

    #[gpu_region(on = self.stream, label = self.locality)]
    fn prune(&mut self) -> Outcome {
        let mut launch = self.stream.launch_builder(&self.prune);
        // SAFETY: these are the kernel's arguments, at the sizes that it was compiled for.
        unsafe { launch.arg(&self.positions).arg(&self.outer).arg(&mut self.inner).launch(LAUNCH) }?;
        Ok(())
    }

    #[gpu_region(name = "non-bonded", on = self.stream, label = self.locality)]
    fn compute(&mut self) -> Outcome {
        let mut launch = self.stream.launch_builder(&self.nonbonded);
        // SAFETY: as above.
        unsafe { launch.arg(&self.positions).arg(&self.inner).arg(&mut self.forces).launch(LAUNCH) }?;
        Ok(())
    }

    #[gpu_region(on = self.stream, label = self.locality)]
    fn download(&mut self, forces: &mut [f32]) -> Outcome {
        self.stream.memcpy_dtoh(&self.forces, forces)?;
        Ok(self.stream.synchronize()?)
    }
}

fn main() -> Outcome {
    let Ok(gpu) = Cuda::open(0).inspect_err(|cause| println!("skipped: CUDA: {cause}")) else { return Ok(()) };
    let module = gpu.compile_with(md::KERNELS, md::defines())?;
    let profile = Profile::start()?;
    md::simulate(&profile, |locality| {
        let stream = gpu.context().new_stream()?;
        Ok(Part {
            locality,
            prune: module.load_function("prune")?,
            nonbonded: module.load_function("nonbonded")?,
            positions: stream.alloc_zeros(3 * ATOMS)?,
            outer: stream.alloc_zeros(ATOMS * WIDTH)?,
            inner: stream.alloc_zeros(ATOMS * WIDTH)?,
            forces: stream.alloc_zeros(3 * ATOMS)?,
            stream,
        })
    })
}
