//! [`Gpu`] on wgpu, where kernels are WGSL.

use bytemuck::Pod;
use gpu_timing::Outcome;
use gpu_timing::wgpu31::Wgpu;
use gpu_timing::wgpu31::wgpu::util::{BufferInitDescriptor, DeviceExt};
use gpu_timing::wgpu31::wgpu::{self, Buffer, BufferUsages, CommandBuffer, ComputePipeline};

use crate::gpu::{Gpu, Source};

const USAGE: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);
/// A power of two within the limit on workgroups along one dimension.
const ROW: usize = 1 << 15;

/// WGSL has no preprocessor. So each word that an option such as `-DREAL=float` names is replaced, with WGSL's types.
fn defined(source: &str, options: &str) -> String {
    let definitions: Vec<_> =
        options.split_whitespace().filter_map(|it| it.strip_prefix("-D")?.split_once('=')).collect();
    let is_apart = |c: char| !c.is_alphanumeric() && c != '_';
    let replaced = source.split_inclusive(is_apart).flat_map(|piece| {
        let (word, rest) = piece.split_at(piece.find(is_apart).unwrap_or(piece.len()));
        match definitions.iter().find(|(name, _)| *name == word) {
            Some((_, "float")) => ["f32", rest],
            Some((_, "double")) => ["f64", rest],
            Some((_, value)) => [value, rest],
            None => [word, rest],
        }
    });
    replaced.collect()
}

fn recorded(gpu: &Wgpu, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Vec<CommandBuffer> {
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    record(&mut encoder);
    vec![encoder.finish()]
}

fn buffer(gpu: &Wgpu, bytes: usize, usage: BufferUsages) -> Buffer {
    gpu.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: bytes as u64,
        usage,
        mapped_at_creation: false,
    })
}

impl Gpu for Wgpu {
    type Buffer = Buffer;
    type Kernel = ComputePipeline;
    type Queued = Vec<CommandBuffer>;

    const USES_WGSL: bool = true;

    fn kernel(&self, source: Source, name: &str, options: &str) -> Outcome<ComputePipeline> {
        let enable = if options.contains("double") { "enable wgpu_f64;" } else { "" };
        let module =
            &self.compile(&[enable, &defined(source.wgsl, options), include_str!("kernels/portable.wgsl")].concat())?;
        Ok(self.device().create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(name),
            layout: None,
            module,
            entry_point: Some(name),
            compilation_options: Default::default(),
            cache: None,
        }))
    }

    fn zeroed(&self, bytes: usize) -> Outcome<Buffer> {
        Ok(buffer(self, bytes, USAGE))
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Outcome<Buffer> {
        let contents = bytemuck::cast_slice(values);
        Ok(self.device().create_buffer_init(&BufferInitDescriptor { label: None, contents, usage: USAGE }))
    }

    fn read<T: Pod>(&self, from: &Buffer, first: usize, values: &mut [T]) -> Outcome {
        let host = buffer(self, size_of_val(values), BufferUsages::MAP_READ | BufferUsages::COPY_DST);
        let start = (first * size_of::<T>()) as u64;
        self.submit(&mut recorded(self, |encoder| encoder.copy_buffer_to_buffer(from, start, &host, 0, host.size())));
        host.map_async(wgpu::MapMode::Read, .., drop);
        Gpu::wait(self)?;
        bytemuck::cast_slice_mut(values).copy_from_slice(&host.get_mapped_range(..)?);
        Ok(())
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer, bytes: usize) -> Outcome<Self::Queued> {
        Ok(recorded(self, |encoder| encoder.copy_buffer_to_buffer(from, 0, to, 0, bytes as u64)))
    }

    fn submit(&self, queued: &mut Self::Queued) {
        self.queue().submit(queued.drain(..));
    }

    fn wait(&self) -> Outcome {
        Ok(Wgpu::wait(self)?)
    }

    /// The workgroup's size is the shader's own. The numbers are one uniform, bound after the buffers.
    unsafe fn launch(
        &self,
        kernel: &ComputePipeline,
        groups: usize,
        _: usize,
        buffers: &[&Buffer],
        numbers: &[u32],
    ) -> Outcome<Self::Queued> {
        let uniform =
            BufferInitDescriptor { label: None, contents: bytemuck::cast_slice(numbers), usage: BufferUsages::UNIFORM };
        let uniform = (!numbers.is_empty()).then(|| self.device().create_buffer_init(&uniform));
        let entry = |(binding, buffer)| wgpu::BindGroupEntry { binding, resource: Buffer::as_entire_binding(buffer) };
        let entries = &Vec::from_iter((0..).zip(buffers.iter().copied().chain(&uniform)).map(entry));
        let layout = &kernel.get_bind_group_layout(0);
        let bound = self.device().create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        let (columns, rows) = (groups.min(ROW).try_into()?, groups.div_ceil(ROW).try_into()?);
        Ok(recorded(self, |encoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(kernel);
            pass.set_bind_group(0, &bound, &[]);
            pass.dispatch_workgroups(columns, rows, 1);
        }))
    }
}
