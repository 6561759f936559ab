//! Copies between the host and the device.

use gpu_timing::opencl3::memory::{Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, ClMem};
use gpu_timing::opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};
use gpu_timing::{Backend, Bench, Cuda, Figure, OpenCl, Outcome};

use crate::check;
use crate::gpu::{Gpu, on_each_backend};

#[derive(Clone, Copy, PartialEq, gpu_timing::AxisValue)]
enum To {
    Device,
    Host,
}

#[derive(Clone, Copy, PartialEq, gpu_timing::AxisValue)]
enum Memory {
    Pageable,
    Pinned,
}

on_each_backend!(
    [on_cuda, on_opencl](to: To, memory: Memory, bytes: usize),
    name = "transfer",
    axes = (to = [To::Device, To::Host], memory = [Memory::Pageable, Memory::Pinned], bytes = pow2([26])),
    tags = ["bandwidth"],
    no_batch = true,
    parameters = (max_time = 0.3),
);

/// The byte that is sent at `index`.
fn sent(index: usize) -> u8 {
    check::word(index / 4).to_le_bytes()[index % 4]
}

fn declare<B: Backend>(bench: &mut Bench<B>, to: To, memory: Memory, bytes: usize) -> Outcome {
    if bytes == 0 {
        return Err("`bytes` must be above zero".into());
    }
    let verb = if to == To::Device { "Upload" } else { "Download" };
    let memory = if memory == Memory::Pinned { "pinned" } else { "pageable" };
    // The bytes cross the bus, so they are items, and not traffic to compare with the memory's peak.
    bench.items(bytes).headline(format!("{verb}, {memory}"), Figure::ItemsAsBytesPerSecond);
    Ok(())
}

/// Gives the device's buffer. The sending side holds the bytes, and the other holds zeros.
fn fill<G: Gpu>(gpu: &G, to: To, host: &mut [u8]) -> Outcome<G::Buffer> {
    host.iter_mut().enumerate().for_each(|(index, byte)| *byte = sent(index));
    if to == To::Device {
        return gpu.zeroed(host.len());
    }
    let buffer = gpu.upload(host)?;
    gpu.wait()?;
    host.fill(0);
    Ok(buffer)
}

/// It waits for the device first.
fn check_both_sides<G: Gpu>(gpu: &G, buffer: &G::Buffer, host: &[u8]) -> Outcome {
    check::on_device(gpu, buffer, host.len(), sent)?;
    check::each(host, sent)
}

fn on_cuda(bench: &mut Bench<Cuda>, to: To, memory: Memory, bytes: usize) -> Outcome {
    let gpu = bench.device();
    declare(bench, to, memory, bytes)?;
    let mut pinned;
    let host = match memory {
        Memory::Pageable => &mut vec![0; bytes],
        Memory::Pinned => {
            // SAFETY: it is written before it is read. No flags, because cudarc's default is slow to read.
            pinned = unsafe { gpu.context().alloc_pinned_with_flags::<u8>(bytes, 0) }?;
            pinned.as_mut_slice()?
        }
    };
    let mut buffer = fill(&gpu, to, host)?;
    bench.run(|| match to {
        To::Device => Ok(gpu.stream().memcpy_htod(host, &mut buffer)?),
        To::Host => Ok(gpu.stream().memcpy_dtoh(&buffer, host)?),
    })?;
    check_both_sides(&gpu, &buffer, host)
}

fn on_opencl(bench: &mut Bench<OpenCl>, to: To, memory: Memory, bytes: usize) -> Outcome {
    let gpu = bench.device();
    declare(bench, to, memory, bytes)?;
    if memory == Memory::Pageable {
        return between(bench, to, &mut vec![0; bytes]);
    }
    let (queue, mut mapped) = (gpu.queue(), std::ptr::null_mut());
    // OpenCL has no pinned memory by that name. Drivers pin a buffer that is allocated on the host.
    // SAFETY: the map blocks and covers the buffer, and the slice is not used after the unmap.
    let (staging, pinned) = unsafe {
        let staging = Buffer::<u8>::create(gpu.context(), CL_MEM_ALLOC_HOST_PTR, bytes, std::ptr::null_mut())?;
        queue.enqueue_map_buffer(&staging, CL_BLOCKING, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, &mut mapped, &[])?;
        mapped.cast::<u8>().write_bytes(0, bytes);
        (staging, std::slice::from_raw_parts_mut(mapped.cast::<u8>(), bytes))
    };
    let measured = between(bench, to, pinned);
    // SAFETY: this is the mapping from above.
    unsafe { queue.enqueue_unmap_mem_object(staging.get(), mapped, &[]) }?.wait()?;
    measured
}

fn between(bench: &mut Bench<OpenCl>, to: To, host: &mut [u8]) -> Outcome {
    let gpu = bench.device();
    let (queue, mut buffer) = (gpu.queue(), fill(&gpu, to, host)?);
    // SAFETY: the host's memory is left alone until the check, even of a failed run, has waited for the queue.
    let measured = bench.run(|| unsafe {
        match to {
            To::Device => Ok(queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, host, &[])?),
            To::Host => Ok(queue.enqueue_read_buffer(&buffer, CL_NON_BLOCKING, 0, host, &[])?),
        }
    });
    measured.and(check_both_sides(&gpu, &buffer, host))
}
