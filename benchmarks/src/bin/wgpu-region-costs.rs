//! What regions cost a loop of 50 µs compute passes on wgpu, beside wgpu-profiler's scopes.
//!
//! The ways of timing take turns. Each figure is the median over the turns of a loop's wall time.

use std::collections::VecDeque;
use std::time::Instant;

use gpu_timing::wgpu30::{EncoderRegion, PassRegion, Wgpu, wgpu};
use gpu_timing::{Measurer, Outcome, Profile};
use wgpu_profiler::{GpuProfiler, GpuProfilerSettings};

const PASS_S: f64 = 50e-6;
const PASSES_A_FRAME: usize = 20;
const FRAMES_IN_FLIGHT: usize = 3;
const FRAMES: usize = 150;
const TURNS: usize = 7;

const SHADER: &str = "
    @group(0) @binding(0) var<storage, read_write> word: u32;
    @compute @workgroup_size(1) fn main() {
        var value = word;
        for (var step = 0u; step < STEPS; step++) { value = (value ^ (value >> 15u)) * 2654435761u + 1u; }
        word = value;
    }";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Bare,
    PassRegions,
    ProfilersPassScopes,
    EncoderRegions,
    ProfilersEncoderScopes,
    PassRegionsInBudget,
    EncoderRegionsInBudget,
}

struct Pass {
    pipeline: wgpu::ComputePipeline,
    bound: wgpu::BindGroup,
}

impl Pass {
    fn new(gpu: &Wgpu, steps: u32) -> Outcome<Self> {
        let (device, module) = (gpu.device(), &gpu.compile(&SHADER.replace("STEPS", &format!("{steps}u")))?);
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let word = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 4,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let (layout, entries) = (
            &pipeline.get_bind_group_layout(0),
            &[wgpu::BindGroupEntry { binding: 0, resource: word.as_entire_binding() }],
        );
        Ok(Self {
            bound: device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries }),
            pipeline,
        })
    }

    fn record(&self, encoder: &mut wgpu::CommandEncoder, timestamp_writes: Option<wgpu::ComputePassTimestampWrites>) {
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bound, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    fn seconds(&self, gpu: &Wgpu) -> Outcome<f64> {
        let times = Measurer::new(gpu)?.measure(|| {
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            self.record(&mut encoder, None);
            Ok(encoder.finish())
        })?;
        Ok(times.cold.quoted_s())
    }

    fn record_timed(&self, way: Way, encoder: &mut wgpu::CommandEncoder, profiler: &GpuProfiler) {
        match way {
            Way::Bare => self.record(encoder, None),
            Way::PassRegions | Way::PassRegionsInBudget => {
                let region = PassRegion::new("pass", encoder);
                self.record(encoder, region.compute());
            }
            Way::EncoderRegions | Way::EncoderRegionsInBudget => {
                self.record(&mut EncoderRegion::new("pass", encoder), None)
            }
            Way::ProfilersPassScopes => {
                let query = profiler.begin_pass_query("pass", encoder);
                self.record(encoder, query.compute_pass_timestamp_writes());
                profiler.end_query(encoder, query);
            }
            Way::ProfilersEncoderScopes => self.record(&mut profiler.scope("pass", encoder), None),
        }
    }
}

/// The wall time of a pass, how many passes were timed, and their median by regions.
fn run(gpu: &Wgpu, pass: &Pass, way: Way) -> Outcome<(f64, u64, Option<u64>)> {
    let settings = GpuProfilerSettings { enable_debug_groups: false, max_num_pending_frames: 8, ..Default::default() };
    let (mut profiler, mut in_flight, mut scopes) = (GpuProfiler::new(gpu.device(), settings)?, VecDeque::new(), 0);
    let is_theirs = matches!(way, Way::ProfilersPassScopes | Way::ProfilersEncoderScopes);
    let builder = Profile::builder().table(false);
    let is_in_budget = matches!(way, Way::PassRegionsInBudget | Way::EncoderRegionsInBudget);
    let profile = if is_in_budget { builder.budget_percent(1.0) } else { builder }.start()?;
    let began = Instant::now();
    for _ in 0..FRAMES {
        let mut encoder = gpu.device().create_command_encoder(&Default::default());
        (0..PASSES_A_FRAME).for_each(|_| pass.record_timed(way, &mut encoder, &profiler));
        if is_theirs {
            profiler.resolve_queries(&mut encoder);
        }
        in_flight.push_back(gpu.queue().submit([encoder.finish()]));
        if is_theirs {
            profiler.end_frame()?;
            scopes += profiler.process_finished_frame(gpu.queue().get_timestamp_period()).map_or(0, |it| it.len());
        }
        if in_flight.len() > FRAMES_IN_FLIGHT {
            gpu.device().poll(wgpu::PollType::Wait { submission_index: in_flight.pop_front(), timeout: None })?;
        }
    }
    gpu.wait()?;
    let pass_s = began.elapsed().as_secs_f64() / (FRAMES * PASSES_A_FRAME) as f64;
    let row = profile.finish()?.regions.pop();
    Ok((pass_s, row.as_ref().map_or(scopes as u64, |row| row.timed_calls), row.and_then(|row| row.span_median_ns)))
}

fn main() -> Outcome {
    use Way::*;
    const TRIAL_STEPS: u32 = 4096;
    let gpu = Wgpu::open(0)?;
    let steps = f64::from(TRIAL_STEPS) * PASS_S / Pass::new(&gpu, TRIAL_STEPS)?.seconds(&gpu)?;
    let pass = Pass::new(&gpu, steps as u32)?;
    println!("{}: passes of {:.2} µs", gpu.info().name, pass.seconds(&gpu)? * 1e6);
    let ways = [
        Bare,
        PassRegions,
        ProfilersPassScopes,
        EncoderRegions,
        ProfilersEncoderScopes,
        PassRegionsInBudget,
        EncoderRegionsInBudget,
    ];
    let mut turns = ways.map(|_| Vec::new());
    for _ in 0..TURNS {
        ways.iter().zip(&mut turns).try_for_each(|(&way, own)| run(&gpu, &pass, way).map(|turn| own.push(turn)))?;
    }
    turns.iter_mut().for_each(|own| own.sort_by(|a, b| a.0.total_cmp(&b.0)));
    for (way, own) in ways.iter().zip(&turns) {
        let (pass_s, timed, median_ns) = own[TURNS / 2];
        let (cost, range_s) = (pass_s / turns[0][TURNS / 2].0 - 1.0, own[TURNS - 2].0 - own[1].0);
        let median = median_ns.map(|ns| format!(", at a median of {:.2} µs", ns as f64 / 1e3)).unwrap_or_default();
        let (way, pass_us, range_us) = (format!("{way:?}"), pass_s * 1e6, range_s * 1e6);
        println!(
            "{way:24}{pass_us:7.2} µs a pass (range {range_us:.2}) {:+6.2} %, {timed} timed{median}",
            100.0 * cost
        );
    }
    Ok(())
}
