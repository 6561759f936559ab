//! Render passes. A texture's descriptor differs between wgpu's versions, so this is for the newest.

use gpu_timing::{Outcome, Profile, gpu_test};

use super::api::{PassRegion, Wgpu, wgpu};
use super::regions::{profiled, row};
use super::rig::{Churn, measure};

#[gpu_test(requires = [TimestampQuery])]
fn a_render_pass_is_timed(gpu: &Wgpu) -> Outcome {
    let churn = Churn::new(gpu)?;
    let texture = gpu.device().create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: 2048, height: 2048, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let (view, ops) = (&texture.create_view(&Default::default()), wgpu::Operations::default());
    let color_attachments =
        &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
    let report = profiled(gpu, Profile::builder(), |_| {
        let mut encoder = churn.encoder();
        let region = PassRegion::new("clear", &encoder);
        let timestamp_writes = region.render();
        drop(encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments,
            timestamp_writes,
            ..Default::default()
        }));
        churn.submit(encoder.finish());
        Ok(())
    })?;
    assert_eq!(row(&report, "clear").timed_calls, 1, "{report}");
    let times = measure(gpu, || {
        let mut encoder = churn.encoder();
        drop(encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() }));
        Ok(encoder.finish())
    })?;
    let ratio = times.cold.median_s * 1e9 / row(&report, "clear").span_min_ns.unwrap() as f64;
    assert!((0.02..50.0).contains(&ratio), "{times:?} against {report}");
    Ok(())
}
