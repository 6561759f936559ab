//! Empties the last-level cache.

use base::{Cache, DeviceInfo, Result, error};

use super::link::Link;
use super::tools::{self, Tools};
use super::wgpu;

/// wgpu does not tell a cache's size. Few discrete GPUs have more than the first, or other devices than the second.
const UNKNOWN_CACHE_BYTES: u64 = 128 << 20;
const UNKNOWN_SHARED_CACHE_BYTES: u64 = 64 << 20;
const BYTES_A_WORKGROUP: u64 = 16 << 10;

pub(super) struct Flusher {
    /// Twice the cache's size in all, since reading one cache's worth leaves some lines behind.
    parts: Vec<(wgpu::Buffer, wgpu::BindGroup)>,
    pipeline: wgpu::ComputePipeline,
}

impl Flusher {
    pub fn new(link: &Link, tools: &Tools, info: &DeviceInfo) -> Result<Self> {
        let is_discrete = link.device.adapter_info().device_type == wgpu::DeviceType::DiscreteGpu;
        let guess = if is_discrete { UNKNOWN_CACHE_BYTES } else { UNKNOWN_SHARED_CACHE_BYTES };
        let bytes = 2 * info.cache_bytes.unwrap_or(guess);
        let count = bytes.div_ceil(info.max_allocation_bytes.unwrap_or(bytes).max(BYTES_A_WORKGROUP));
        let size = bytes / count / BYTES_A_WORKGROUP * BYTES_A_WORKGROUP;
        let made = link.scoped(|device| {
            let layout = tools::layout(device, true);
            let part = |_| {
                let lines = tools::buffer(device, size, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST);
                let bound = tools::bind(device, &layout, &lines);
                (lines, bound)
            };
            let pipeline = tools::pipeline(device, "flush", &[Some(&tools.layout), Some(&layout)]);
            Self { parts: (0..count).map(part).collect(), pipeline }
        });
        made.map_err(|cause| {
            error!(
                "there are no {} MiB to flush the cache with: free some, or use `--cache warm`. {cause}",
                bytes >> 20
            )
        })
    }

    pub fn flush(&self, encoder: &mut wgpu::CommandEncoder, tools: &Tools, cache: Cache) {
        tools.order_copies(encoder);
        for (lines, bound) in &self.parts {
            let workgroups = (lines.size() / BYTES_A_WORKGROUP) as u32;
            match cache {
                Cache::Dirty => encoder.clear_buffer(lines, 0, None),
                _ => tools::dispatch(encoder, &self.pipeline, &[&tools.bound, bound], workgroups, None),
            }
        }
    }
}
