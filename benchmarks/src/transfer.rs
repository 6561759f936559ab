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

/// Declares the transfer. Returns the bytes to send, and what the host and the device start with.
fn prepare<B: Backend>(bench: &mut Bench<B>, to: To, memory: Memory, bytes: usize) -> Outcome<[Vec<u8>; 3]> {
    if bytes == 0 {
        return Err("`bytes` must be above zero".into());
    }
    let mut sent: Vec<u8> = bytemuck::cast_slice(&check::pattern(bytes.div_ceil(4))).to_vec();
    sent.truncate(bytes);
    let (blank, memory) = (vec![0; bytes], if memory == Memory::Pinned { "pinned" } else { "pageable" });
    let (verb, start) =
        if to == To::Device { ("Upload", [sent.clone(), blank]) } else { ("Download", [blank, sent.clone()]) };
    // The bytes cross the bus, so they are items, and not traffic to compare with the memory's peak.
    bench.items(bytes).headline(format!("{verb}, {memory}"), Figure::ItemsAsBytesPerSecond);
    let [on_host, on_device] = start;
    Ok([sent, on_host, on_device])
}

fn on_cuda(bench: &mut Bench<Cuda>, to: To, memory: Memory, bytes: usize) -> Outcome {
    let gpu = bench.device();
    let [sent, mut pageable, on_device] = prepare(bench, to, memory, bytes)?;
    let mut buffer = gpu.upload(&on_device)?;
    // SAFETY: it is written before it is read. No flags, because cudarc's default is slow to read.
    let mut pinned = unsafe { gpu.context().alloc_pinned_with_flags::<u8>(bytes, 0) }?;
    pinned.as_mut_slice()?.copy_from_slice(&pageable);
    let host = if memory == Memory::Pinned { pinned.as_mut_slice()? } else { &mut pageable };
    bench.run(|| match to {
        To::Device => Ok(gpu.stream().memcpy_htod(host, &mut buffer)?),
        To::Host => Ok(gpu.stream().memcpy_dtoh(&buffer, host)?),
    })?;
    check::same(&gpu.download(&buffer, bytes)?, &sent).and(check::same(host, &sent))
}

fn on_opencl(bench: &mut Bench<OpenCl>, to: To, memory: Memory, bytes: usize) -> Outcome {
    let gpu = bench.device();
    let [sent, mut pageable, on_device] = prepare(bench, to, memory, bytes)?;
    let (queue, mut buffer, mut mapped) = (gpu.queue(), gpu.upload(&on_device)?, std::ptr::null_mut());
    // OpenCL has no pinned memory by that name. Drivers pin a buffer that is allocated on the host.
    // SAFETY: the map blocks and covers the buffer, and the slice is not used after the unmap.
    let (staging, pinned) = unsafe {
        let staging = Buffer::<u8>::create(gpu.context(), CL_MEM_ALLOC_HOST_PTR, bytes, std::ptr::null_mut())?;
        queue.enqueue_map_buffer(&staging, CL_BLOCKING, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, &mut mapped, &[])?;
        mapped.cast::<u8>().copy_from(pageable.as_ptr(), bytes);
        (staging, std::slice::from_raw_parts_mut(mapped.cast::<u8>(), bytes))
    };
    let host = if memory == Memory::Pinned { pinned } else { &mut pageable };
    // SAFETY: the host's memory is left alone until the download below has waited for the queue.
    let measured = bench.run(|| unsafe {
        match to {
            To::Device => Ok(queue.enqueue_write_buffer(&mut buffer, CL_NON_BLOCKING, 0, host, &[])?),
            To::Host => Ok(queue.enqueue_read_buffer(&buffer, CL_NON_BLOCKING, 0, host, &[])?),
        }
    });
    let checked = check::same(&gpu.download(&buffer, bytes)?, &sent).and(check::same(host, &sent));
    // SAFETY: this is the mapping from above.
    unsafe { queue.enqueue_unmap_mem_object(staging.get(), mapped, &[]) }?.wait()?;
    measured.and(checked)
}
