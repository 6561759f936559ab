//! The shaders that measuring needs on a device.
//!
//! wgpu orders two commands only if they share a resource. So each of these binds one word, `sink`, for writing.

use base::Result;

use super::link::Link;
use super::wgpu;

pub(super) struct Tools {
    sink: wgpu::Buffer,
    pub layout: wgpu::BindGroupLayout,
    pub bound: wgpu::BindGroup,
    empty: wgpu::ComputePipeline,
    unbound_empty: wgpu::ComputePipeline,
    delay: wgpu::ComputePipeline,
}

impl Tools {
    pub fn new(link: &Link) -> Result<Self> {
        link.scoped(|device| {
            let sink = buffer(device, 4, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_DST);
            let layout = layout(device, false);
            let bound = bind(device, &layout, &sink);
            let [empty, delay] = ["empty", "delay"].map(|entry| pipeline(device, entry, &[Some(&layout)]));
            Self { sink, layout, bound, empty, unbound_empty: pipeline(device, "empty", &[]), delay }
        })
    }

    /// A pass that does nothing, after the shaders before it have ended.
    pub fn empty(&self, encoder: &mut wgpu::CommandEncoder, writes: Option<wgpu::ComputePassTimestampWrites>) {
        dispatch(encoder, &self.empty, &[&self.bound], 1, writes);
    }

    /// Makes the next of our passes wait for the copies before it too, and later copies for the shaders before it.
    pub fn order_copies(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.clear_buffer(&self.sink, 0, None);
    }

    /// Keeps the device busy for `steps` equal times, of a few tenths of a millisecond each.
    pub fn delay(&self, encoder: &mut wgpu::CommandEncoder, steps: usize) {
        repeat(encoder, &self.delay, Some(&self.bound), steps);
    }

    /// That many dispatches that do nothing and bind nothing, so that there is no barrier between them.
    pub fn unordered_empties(&self, encoder: &mut wgpu::CommandEncoder, count: usize) {
        repeat(encoder, &self.unbound_empty, None, count);
    }
}

fn repeat(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::ComputePipeline,
    bound: Option<&wgpu::BindGroup>,
    count: usize,
) {
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(pipeline);
    pass.set_bind_group(0, bound, &[]);
    (0..count).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
}

pub(super) fn buffer(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: Some("gpu-timing"), size, usage, mapped_at_creation: false })
}

/// The layout of a group of one storage buffer.
pub(super) fn layout(device: &wgpu::Device, read_only: bool) -> wgpu::BindGroupLayout {
    let ty = wgpu::BindingType::Buffer {
        ty: wgpu::BufferBindingType::Storage { read_only },
        has_dynamic_offset: false,
        min_binding_size: None,
    };
    let entries =
        &[wgpu::BindGroupLayoutEntry { binding: 0, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }];
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

pub(super) fn bind(device: &wgpu::Device, layout: &wgpu::BindGroupLayout, buffer: &wgpu::Buffer) -> wgpu::BindGroup {
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }];
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
}

/// One entry point of `tools.wgsl`.
pub(super) fn pipeline(
    device: &wgpu::Device,
    entry: &str,
    bind_group_layouts: &[Option<&wgpu::BindGroupLayout>],
) -> wgpu::ComputePipeline {
    let layout =
        device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() });
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(entry),
        layout: Some(&layout),
        module: &device.create_shader_module(wgpu::include_wgsl!("tools.wgsl")),
        entry_point: Some(entry),
        compilation_options: Default::default(),
        cache: None,
    })
}

/// A pass of one dispatch.
pub(super) fn dispatch(
    encoder: &mut wgpu::CommandEncoder,
    pipeline: &wgpu::ComputePipeline,
    groups: &[&wgpu::BindGroup],
    workgroups: u32,
    timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
) {
    let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
    pass.set_pipeline(pipeline);
    (0..).zip(groups).for_each(|(index, &group)| pass.set_bind_group(index, group, &[]));
    pass.dispatch_workgroups(workgroups, 1, 1);
}
