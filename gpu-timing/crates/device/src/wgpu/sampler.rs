//! Samples on a wgpu queue: a timestamp in a command buffer before the work's, and another after them.
//!
//! Work that returns its command buffers needs no gate, since each sample is one submission, after the work's writes.
//! Work that submits for itself is held back by a shader that takes a known time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use base::{Cache, DeviceKind, Outcome, ProcessNoise, Result, TimerModel, bail};

use super::calibration::{self, Calibration};
use super::flush::Flusher;
use super::gpu::{Gpu, get_or_make};
use super::link::{Link, Scopes};
use super::marks::Stamp;
use super::tools::Tools;
use super::wgpu;
use crate::api::process::THREADS_TURN;
use crate::api::{
    Caveat, Clock, Launches, Probe, Returned, Round, Sampler, Search, Sharing, StraySearch, Strays, Submission, Traits,
    UNSUBMITTED,
};

/// The timer's blur and resolution, as shares of what it reads for a dispatch that does nothing. On Hopper that is
/// about twice what CUDA's events read, so the shares are half of theirs.
const BLUR: f64 = 0.05;
const RESOLUTION: f64 = 0.01;
/// The host sees that a submission has ended no more finely than this.
const HOST_TICK_S: f64 = 1e-6;

const NO_TIMESTAMPS: &str = "Timed by the host's clock, since the device has no timestamps for it. Each time includes recording \
    the work and the wait for it.";

enum Edge {
    Device(Stamp),
    Host(Instant),
}

pub(super) struct WgpuSampler<'a> {
    gpu: &'a Arc<Gpu>,
    link: &'a Link,
    tools: &'a Tools,
    /// `None` on a device with no timestamps.
    calibration: Option<Calibration>,
    was_current: Weak<Gpu>,
    /// The handler of a device that is the user's own might let invalid work be timed.
    scopes: Option<Scopes>,
    /// What is to be submitted next, and then the encoder that our commands are going to.
    recorded: Vec<wgpu::CommandBuffer>,
    encoder: Option<wgpu::CommandEncoder>,
    /// Whether the sample is submitted as a whole, at its end.
    is_whole: bool,
    /// Whether work that is submitted so has made a submission too, in this round.
    has_strays: bool,
    /// What our next submission will return if the work makes none before it. A sample behind a gate is not checked.
    undisturbed: Option<u64>,
    was_idle: bool,
    /// How long the round is to be held back, until the delay has been submitted.
    gate: Option<Duration>,
    delay_has_ended: Option<Arc<AtomicBool>>,
    /// Starts and stops in turn.
    edges: Vec<Edge>,
}

impl<'a> WgpuSampler<'a> {
    pub fn new(gpu: &'a Arc<Gpu>) -> Result<Self> {
        let tools = gpu.tools()?;
        if let Ok(stamps) = gpu.stamps() {
            stamps.measurements.fetch_add(1, Ordering::Relaxed);
        }
        Ok(Self {
            gpu,
            link: &gpu.link,
            tools,
            calibration: None,
            was_current: Gpu::make_current(Arc::downgrade(gpu)),
            scopes: Some(Scopes::push(&gpu.link.device)),
            recorded: Vec::new(),
            encoder: None,
            is_whole: false,
            has_strays: false,
            undisturbed: None,
            was_idle: false,
            gate: None,
            delay_has_ended: None,
            edges: Vec::new(),
        })
    }

    fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.encoder.get_or_insert_with(|| self.link.encoder())
    }

    fn close_encoder(&mut self) {
        self.recorded.extend(self.encoder.take().map(wgpu::CommandEncoder::finish));
    }

    fn add(&mut self, commands: Vec<Returned>) -> Result<()> {
        self.close_encoder();
        commands.into_iter().try_for_each(|command| command.downcast().map(|buffer| self.recorded.push(buffer)))
    }

    /// Returns whether it is known that the work has submitted nothing since [`watch`](Self::watch).
    fn send(&mut self) -> bool {
        self.close_encoder();
        self.undisturbed.take() == Some(self.link.submit(self.recorded.drain(..)))
    }

    /// Takes the first error since the last time.
    fn check(&mut self) -> Result<()> {
        if let Some(scopes) = self.scopes.take() {
            self.link.keep_error_of(scopes);
        }
        self.scopes = Some(Scopes::push(&self.link.device));
        self.link.check()
    }

    fn watch(&mut self) {
        self.undisturbed = Some(self.link.submit([]).wrapping_add(1));
    }

    /// Puts the gate's delay before all that has been recorded.
    fn hold_back(&mut self, time: Duration, calibration: Calibration) {
        let (mut encoder, has_ended) = (self.link.encoder(), Arc::new(AtomicBool::new(false)));
        self.tools.delay(&mut encoder, (time.as_secs_f64() / calibration.delay_s).ceil() as usize);
        self.delay_has_ended = Some(has_ended.clone());
        encoder.on_submitted_work_done(move || has_ended.store(true, Ordering::Relaxed));
        self.link.submit([encoder.finish()]);
    }
}

impl Drop for WgpuSampler<'_> {
    fn drop(&mut self) {
        if let Some(scopes) = self.scopes.take() {
            self.link.keep_error_of(scopes);
        }
        if let Ok(stamps) = self.gpu.stamps() {
            stamps.measurements.fetch_sub(1, Ordering::Relaxed);
        }
        Gpu::make_current(std::mem::take(&mut self.was_current));
    }
}

impl Sampler for WgpuSampler<'_> {
    crate::abilities!(launches: Launches, submission: Submission, stray_search: StraySearch);

    fn calibrate(&mut self) -> Result<()> {
        // An error of the set-up's is no fault of the timer's.
        self.link.check()?;
        let has_timestamps =
            self.link.device.features().contains(wgpu::Features::TIMESTAMP_QUERY) && !self.gpu.is_metal;
        self.calibration = has_timestamps.then(|| self.gpu.calibrated()).transpose()?;
        Ok(())
    }

    fn traits(&self) -> Traits {
        let kind = self.gpu.info().kind;
        let (noise, is_on_cpu) = (ProcessNoise::guess(kind), kind == DeviceKind::Cpu);
        let (clock, timer) = match self.calibration {
            None => (Clock::Host, TimerModel::exact(HOST_TICK_S, noise)),
            Some(Calibration { tick_s, kernel_s, sample_s, .. }) => {
                let timer = TimerModel {
                    blur_s: (BLUR * sample_s).max(tick_s),
                    resolution_s: RESOLUTION * sample_s,
                    overhead_s: sample_s - kernel_s,
                    round_depth: 8,
                    ..TimerModel::exact(tick_s, ProcessNoise { floor_s: noise.floor_s.max(tick_s / 2.0), ..noise })
                };
                (Clock::Events, timer)
            }
        };
        let usual = Traits::new(clock, timer, kind);
        Traits {
            // On a CPU, an empty submission is too noisy to tell from work. One with nothing in it is refused anyway.
            surely_work_s: if is_on_cpu { 0.0 } else { usual.surely_work_s },
            most_overhead_s: if is_on_cpu { timer.overhead_s } else { usual.most_overhead_s },
            has_wandering_overhead: clock == Clock::Events && !is_on_cpu,
            sharing: Sharing { has_slow_waits: true, ..usual.sharing },
            unexplained: "wgpu tells nothing of a shader's resources",
            ..usual
        }
    }

    fn caveat(&self) -> Option<Caveat> {
        self.calibration.is_none().then(|| Caveat::Timestamps(NO_TIMESTAMPS.into()))
    }

    fn begin(&mut self, gate: Option<Duration>) -> Result<()> {
        (self.gate, self.delay_has_ended, self.has_strays) = (gate, None, false);
        Ok(())
    }

    fn gate_lapsed(&mut self) -> bool {
        self.delay_has_ended.as_ref().is_some_and(|ended| self.link.poll().is_err() || ended.load(Ordering::Relaxed))
    }

    fn flush(&mut self, cache: Cache) -> Result<()> {
        if cache != Cache::Warm {
            let (gpu, tools) = (self.gpu, self.tools);
            get_or_make(&gpu.flusher, || Flusher::new(&gpu.link, tools, gpu.info()))?.flush(
                self.encoder(),
                tools,
                cache,
            );
        }
        Ok(())
    }

    fn start(&mut self, has_commands: bool) -> Result<()> {
        let Some(calibration) = self.calibration else {
            self.finish()?;
            self.watch();
            self.edges.push(Edge::Host(Instant::now()));
            return Ok(());
        };
        let (stamps, tools) = (self.gpu.stamps()?, self.tools);
        let stamp = calibration::start_sample(stamps, tools, self.encoder())?;
        self.edges.push(Edge::Device(stamp));
        if !has_commands {
            if let Some(time) = self.gate.take() {
                self.hold_back(time, calibration);
            }
            self.send();
            if self.delay_has_ended.is_none() {
                self.watch();
            }
        } else {
            self.is_whole = true;
            self.watch();
        }
        Ok(())
    }

    fn stop(&mut self, commands: Vec<Returned>) -> Result<()> {
        self.was_idle = commands.is_empty();
        self.add(commands)?;
        let stamps = self.calibration.map(|_| self.gpu.stamps()).transpose()?;
        let stamp = stamps.map(|stamps| Stamp::write(stamps, self.encoder())).transpose()?;
        let is_undisturbed = self.send();
        match std::mem::take(&mut self.is_whole) {
            true => self.has_strays |= !is_undisturbed,
            false => self.was_idle &= is_undisturbed,
        }
        self.edges.push(match stamp {
            Some(stamp) => Edge::Device(stamp.of_own_encoder()),
            None => self.link.wait().map(|()| Edge::Host(Instant::now()))?,
        });
        Ok(())
    }

    fn end(&mut self) -> Result<Round> {
        self.finish()?;
        if self.has_strays {
            bail!(
                "the work returns command buffers and also submits some, or another thread does, and those would not \
                 be in the time: return them all, or submit them all"
            );
        }
        let span_s = |pair: &[Edge]| match pair {
            [Edge::Device(start), Edge::Device(stop)] => stop.seconds_since(start),
            [Edge::Host(start), Edge::Host(stop)] => Ok((*stop - *start).as_secs_f64()),
            _ => bail!("a sample was left open"),
        };
        Ok(Round {
            times_s: std::mem::take(&mut self.edges).chunks(2).map(span_s).collect::<Result<_>>()?,
            ..Round::default()
        })
    }

    fn abandon(&mut self) {
        (self.recorded, self.encoder, self.edges, self.is_whole, self.undisturbed) = Default::default();
        // The round has an error already, and must leave none for other work.
        let _ = self.check();
    }

    fn finish(&mut self) -> Result<()> {
        if self.encoder.is_some() || !self.recorded.is_empty() {
            self.send();
        }
        let waited = self.link.wait();
        self.check().and(waited)
    }

    fn launch_empty(&mut self) -> Result<()> {
        // In a command buffer of its own, as the work is.
        self.close_encoder();
        let tools = self.tools;
        tools.empty(self.encoder(), None);
        self.close_encoder();
        if !self.is_whole {
            self.send();
        }
        Ok(())
    }
}

impl Launches for WgpuSampler<'_> {
    fn empty_kernel_s(&mut self) -> Result<f64> {
        Ok(self.gpu.calibrated()?.kernel_s)
    }
}

impl Submission for WgpuSampler<'_> {
    fn submit(&mut self, commands: Vec<Returned>) -> Result<()> {
        if !commands.is_empty() {
            self.add(commands)?;
            self.send();
        }
        Ok(())
    }

    fn submit_writes(&mut self) {
        self.send();
    }

    fn was_idle(&self) -> bool {
        self.was_idle
    }
}

impl StraySearch for WgpuSampler<'_> {
    /// A library may keep its commands until it has many, or submit them from a thread of its own. No trace could time
    /// that, so it is refused here.
    fn find_strays(&mut self, work: &mut dyn Probe, search: Search) -> Outcome<Strays> {
        const CALLS: usize = 3;
        let pause = search.glance.unwrap_or(THREADS_TURN);
        let is_used_within = |this: &mut Self, time| {
            this.watch();
            std::thread::sleep(time);
            !this.send()
        };
        for _ in 0..CALLS {
            work.prepare()?;
            self.finish()?;
            self.watch();
            work.call()?;
            // An application's other threads submit whether or not the work is called.
            if self.send() || (is_used_within(self, pause) && !is_used_within(self, 2 * THREADS_TURN)) {
                bail!(Unmeasurable, "{}", UNSUBMITTED);
            }
        }
        self.finish()?;
        Ok(Strays::None)
    }
}
