//! Which tile size transposes fastest? Each is shown as a ratio to the baseline, and the winner is named.

use gpu_timing::opencl3::kernel::{ExecuteKernel, Kernel};
use gpu_timing::opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use gpu_timing::opencl3::types::CL_BLOCKING;
use gpu_timing::{Bench, OpenCl, Outcome, gpu_benchmark};

const SOURCE: &str = "kernel void transpose(global const uint *in, global uint *out) {
    local uint tile[TILE][TILE + 1];
    size_t n = get_global_size(0), x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * n + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * TILE + y) * n + get_group_id(1) * TILE + x] = tile[x][y];
}";

#[gpu_benchmark(axes = (tile = [4, 8, 16], n = [1024]), baseline = (tile = 4), parameters = (max_time = 0.2))]
fn transpose(bench: &mut Bench<OpenCl>, tile: usize, n: usize) -> Outcome {
    let gpu = bench.device();
    let kernel = Kernel::create(&*gpu.compile_with(SOURCE, format!("-DTILE={tile}"))?, "transpose")?;
    let mut values: Vec<u32> = (0..(n * n) as u32).collect();
    // SAFETY: each buffer takes a copy of exactly that vector.
    let mut buffer =
        || unsafe { Buffer::<u32>::create(gpu.context(), CL_MEM_COPY_HOST_PTR, n * n, values.as_mut_ptr().cast()) };
    let (input, output) = (buffer()?, buffer()?);
    bench.reads::<u32>(n * n).writes::<u32>(n * n).run(|| {
        let mut launch = ExecuteKernel::new(&kernel);
        launch.set_global_work_sizes(&[n, n]).set_local_work_sizes(&[tile, tile]);
        // SAFETY: there is one work-item for each element.
        Ok(unsafe { launch.set_arg(&input).set_arg(&output).enqueue_nd_range(gpu.queue()) }?)
    })?;

    // SAFETY: the read blocks, and the vector is the buffer's size.
    unsafe { gpu.queue().enqueue_read_buffer(&output, CL_BLOCKING, 0, &mut values, &[]) }?;
    assert!(values.iter().enumerate().all(|(index, &value)| value as usize == index % n * n + index / n));
    Ok(())
}

gpu_timing::main!();
