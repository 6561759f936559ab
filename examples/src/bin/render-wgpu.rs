//! A render loop with no window, timed by regions: `cargo run -p examples --features wgpu --bin render-wgpu`.
//!
//! It makes its own device, as an application does. Set `GPU_TIMING_TRACE=trace.json` for a timeline.

use gpu_timing::wgpu31::{PassRegion, Wgpu, features, wgpu};
use gpu_timing::{Outcome, Profile, gpu_region, region};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
const SOURCE: &str = "
    // One triangle that covers the target.
    @vertex fn corner(@builtin(vertex_index) index: u32) -> @builtin(position) vec4<f32> {
        return vec4(f32(index & 1u) * 4.0 - 1.0, f32(index & 2u) * 2.0 - 1.0, 0.0, 1.0);
    }

    @fragment fn mandelbrot(@builtin(position) pixel: vec4<f32>) -> @location(0) vec4<f32> {
        let c = pixel.xy / 128.0 - vec2(1.5, 1.0);
        var z = c;
        var steps = 0.0;
        for (; steps < 64.0 && dot(z, z) < 4.0; steps += 1.0) { z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c; }
        return vec4(steps / 64.0);
    }";

struct Scene {
    pipeline: wgpu::RenderPipeline,
    /// Each has its name.
    targets: [(&'static str, wgpu::TextureView); 2],
}

#[gpu_region] // timed on the parameter named `encoder`
fn draw(encoder: &mut wgpu::CommandEncoder, scene: &Scene) {
    for (name, view) in &scene.targets {
        let region = PassRegion::new(name, encoder);
        let target =
            wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops: Default::default() };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(target)],
            timestamp_writes: region.render(),
            ..Default::default()
        });
        pass.set_pipeline(&scene.pipeline);
        pass.draw(0..3, 0..1);
    }
}

fn main() -> Outcome {
    let Ok(adapter) = pollster::block_on(wgpu::Instance::default().request_adapter(&Default::default())) else {
        println!("skipped: wgpu has no adapter");
        return Ok(());
    };
    let descriptor = wgpu::DeviceDescriptor { required_features: features(&adapter), ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    let gpu = Wgpu::adopt(&device, &queue);
    let scene = Scene::new(&gpu)?;

    let profile = Profile::start()?;
    for frame in 0..110 {
        if frame == 10 {
            profile.reset(); // leave the warm-up out
        }
        let _frame = region!("frame"); // on the host
        let mut encoder = device.create_command_encoder(&Default::default());
        draw(&mut encoder, &scene);
        queue.submit([encoder.finish()]);
    }
    Ok(())
}

impl Scene {
    fn new(gpu: &Wgpu) -> Outcome<Self> {
        let module = &gpu.compile(SOURCE)?;
        let pipeline = gpu.device().create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(FORMAT.into())],
            }),
            primitive: Default::default(),
            depth_stencil: None,
            multisample: Default::default(),
            multiview_mask: None,
            cache: None,
        });
        let target = |(name, side)| {
            let texture = gpu.device().create_texture(&wgpu::TextureDescriptor {
                label: Some(name),
                size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: FORMAT,
                usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
                view_formats: &[],
                texture_binding_view_dimension: None,
            });
            (name, texture.create_view(&Default::default()))
        };
        Ok(Self { pipeline, targets: [("thumbnail", 128), ("view", 512)].map(target) })
    }
}
