//! A first benchmark on wgpu: `cargo run -p examples --features wgpu --bin first-wgpu`.

use gpu_timing::wgpu31::{Wgpu, wgpu};
use gpu_timing::{Bench, Outcome, gpu_benchmark};

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> values: array<f32>;

    @compute @workgroup_size(256)
    fn halve(@builtin(global_invocation_id) id: vec3<u32>) { values[id.x] = 0.5 * values[id.x] + 1.0; }";

#[gpu_benchmark(axes = (n = pow2([16, 22])))]
fn halve(bench: &mut Bench<Wgpu>, n: usize) -> Outcome {
    let gpu = bench.device();
    let (device, module) = (gpu.device(), &gpu.compile(SOURCE)?);
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let (size, usage) = (4 * n as u64, wgpu::BufferUsages::STORAGE);
    let values = device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: values.as_entire_binding() }];
    let layout = &pipeline.get_bind_group_layout(0);
    let bound = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });

    bench.reads::<f32>(n).writes::<f32>(n);
    bench.run(|| {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bound, &[]);
        pass.dispatch_workgroups(n as u32 / 256, 1, 1);
        drop(pass);
        Ok(encoder.finish())
    })
}

gpu_timing::main!();
