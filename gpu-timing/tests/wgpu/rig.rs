//! Work whose length can be chosen, and devices with fewer features.

use gpu_timing::{DeviceKind, Measurement, Measurer, Outcome, Settings};

use super::api::wgpu::{self, CommandBuffer, CommandEncoder, Features};
use super::api::{EncoderRegion, Wgpu, features};

/// A round takes 0.1 to 0.3 ms, on a GPU or a CPU.
const SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> word: u32;
    @compute @workgroup_size(1) fn churn() {
        var value = word;
        for (var step = 0u; step < 8000u; step++) { value = (value ^ (value >> 15u)) * 2654435761u + 1u; }
        word = value;
    }";

pub struct Churn {
    pub gpu: Wgpu,
    pipeline: wgpu::ComputePipeline,
    bound: wgpu::BindGroup,
}

impl Churn {
    pub fn new(gpu: &Wgpu) -> Outcome<Self> {
        let (device, module) = (gpu.device(), &gpu.compile(SHADER)?);
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let (layout, words) = (&pipeline.get_bind_group_layout(0), buffer(gpu, 4, wgpu::BufferUsages::STORAGE));
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: words.as_entire_binding() }];
        let bound = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        let churn = Self { gpu: gpu.clone(), pipeline, bound };
        churn.submit(churn.recorded(1));
        Ok(gpu.wait().map(|()| churn)?)
    }

    pub fn encoder(&self) -> CommandEncoder {
        self.gpu.device().create_command_encoder(&Default::default())
    }

    pub fn pass(
        &self,
        encoder: &mut CommandEncoder,
        rounds: usize,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
    ) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bound, &[]);
        (0..rounds).for_each(|_| pass.dispatch_workgroups(1, 1, 1));
    }

    pub fn recorded(&self, rounds: usize) -> CommandBuffer {
        let mut encoder = self.encoder();
        self.pass(&mut encoder, rounds, None);
        encoder.finish()
    }

    pub fn recorded_in(&self, region: &str, rounds: usize) -> CommandBuffer {
        let mut encoder = self.encoder();
        self.pass(&mut EncoderRegion::new(region, &mut encoder), rounds, None);
        encoder.finish()
    }

    pub fn submit(&self, buffer: CommandBuffer) {
        self.gpu.queue().submit([buffer]);
    }

    /// The least that the host's clock gives for a round, in long passes. It is independent of timestamps.
    pub fn round_s(&self) -> Outcome<f64> {
        const ROUNDS: usize = 100;
        (0..5).try_fold(f64::INFINITY, |least, _| {
            let (buffer, began) = (self.recorded(ROUNDS), std::time::Instant::now());
            self.submit(buffer);
            self.gpu.wait()?;
            Ok(least.min(began.elapsed().as_secs_f64() / ROUNDS as f64))
        })
    }

    /// Asserts that `time_s` is that of so many rounds. A CPU's speed moves with the machine's load.
    #[track_caller]
    pub fn assert_rounds(&self, time_s: f64, rounds: usize) {
        let ratio = time_s / (self.round_s().unwrap() * rounds as f64);
        let allowed = if self.gpu.info().kind == DeviceKind::Cpu { 0.25..4.0 } else { 0.95..1.05 };
        assert!(allowed.contains(&ratio), "{time_s} s is {ratio} times what {rounds} rounds take");
    }
}

pub fn buffer(gpu: &Wgpu, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    gpu.device().create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
}

/// A device of the user's own on the same adapter, without these of its features.
pub fn own_device(gpu: &Wgpu, without: Features) -> Outcome<Wgpu> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapters = pollster::block_on(instance.enumerate_adapters(gpu.device().adapter_info().backend.into()));
    let adapter =
        adapters.iter().find(|it| it.get_info() == gpu.device().adapter_info()).ok_or("its adapter is gone")?;
    let descriptor = wgpu::DeviceDescriptor { required_features: features(adapter) - without, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    Ok(Wgpu::adopt(&device, &queue))
}

/// The device, and one that has timestamps only at passes' boundaries, as Apple's GPUs do.
pub fn both_kinds(gpu: &Wgpu) -> Outcome<[Churn; 2]> {
    Ok([Churn::new(gpu)?, Churn::new(&own_device(gpu, Features::TIMESTAMP_QUERY_INSIDE_ENCODERS)?)?])
}

pub fn brief() -> Settings {
    let mut settings = Settings::default();
    settings.parameters.insert("max-time".into(), 0.05);
    settings
}

pub fn measure<W: 'static>(gpu: &Wgpu, work: impl FnMut() -> Outcome<W>) -> Result<Measurement, gpu_timing::Error> {
    Measurer::with_settings(gpu, brief())?.measure(work)
}

/// What `--devices` knows it by. A comma would end the term.
pub fn name_of(gpu: &Wgpu) -> &str {
    gpu.info().name.rsplit(',').next().unwrap_or_default()
}
