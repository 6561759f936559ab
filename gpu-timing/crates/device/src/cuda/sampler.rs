//! Samples on a CUDA stream: event pairs queued behind a gate.

use std::time::Duration;

use base::{Cache, DeviceKind, Error, Outcome, Result, TimerModel};

use super::cupti::counters::Plan;
use super::cupti::samples::Tracer;
use super::flush::{Flusher, Pool, Sweep};
use super::graph::Graph;
use super::nvml::Card;
use super::stream::{Context, Event, Stream};
use super::tools::{BULKY_STEPS, Tools};
use super::{empty_kernel, persisting, strays, timer};
use crate::api::{
    Caveat, Clock, Direction, Graphs, Launches, Lent, PowerMeter, Probe, Profiler, Replay, Returned, Round, Sampler,
    Scope, Search, Sensors, StraySearch, Strays, Streams, Survey, Tracing, Traits, process,
};

pub(super) type Shelf = crate::api::Shelf<Kit>;

/// What is kept from one measurement in a context to the next.
pub(super) struct Kit {
    tools: Tools,
    flusher: Flusher,
    card: Option<Card>,
    timer: TimerModel,
    usual_clock_hz: f64,
    counter_plan: Option<Plan>,
    search: strays::Kept,
}

impl Kit {
    fn new(context: &Context) -> Result<Self> {
        let tools = Tools::new(context)?;
        let (flusher, card) = (Flusher::new(&tools)?, tools.device.pci_bus_id().ok().and_then(|id| Card::at(&id)));
        Ok(Self {
            tools,
            flusher,
            card,
            timer: TimerModel::default(),
            usual_clock_hz: 0.0,
            counter_plan: None,
            search: strays::Kept::default(),
        })
    }
}

pub(super) struct CudaSampler<'a> {
    pub stream: &'a Stream,
    kit: Lent<'a, Kit>,
    pool: Option<&'a Pool>,
    /// How many of the tools' events belong to the current round.
    recorded: usize,
    /// How many rounds have had samples.
    rounds: usize,
    gate: GateState,
    /// Why the driver last refused a gate.
    refusal: Option<Error>,
    /// The clock during the latest round.
    clock_hz: Option<f64>,
    tracer: Option<Tracer>,
    /// Whether events have shown that the tracer sees all of the work. From then on they only mark the samples'
    /// bounds, from the side stream: one between the flush and the work takes 0.1 µs off a kernel that reads much.
    trusts_tracer: bool,
}

#[derive(PartialEq)]
enum GateState {
    Unused,
    Shut,
    Refused,
}

impl<'a> CudaSampler<'a> {
    pub fn new(stream: &'a Stream, shelf: &'a Shelf, pool: Option<&'a Pool>) -> Result<Self> {
        Ok(Self {
            stream,
            kit: Lent::new(shelf, || Kit::new(&stream.context))?,
            pool,
            recorded: 0,
            rounds: 0,
            gate: GateState::Unused,
            refusal: None,
            clock_hz: None,
            tracer: None,
            trusts_tracer: false,
        })
    }

    pub fn counter_plan(&mut self) -> &mut Option<Plan> {
        &mut self.kit.counter_plan
    }

    /// What makes the cache clean, if it is to be. Its buffer lasts as long as this sampler.
    pub fn sweep(&mut self, cache: Cache) -> Result<Option<Sweep>> {
        if cache != Cache::Clean {
            return Ok(None);
        }
        let Kit { tools, flusher, .. } = &mut *self.kit;
        flusher.allocate(self.stream, self.pool)?;
        Ok(flusher.sweep(tools, self.stream, false))
    }

    fn record(&mut self) -> Result<()> {
        let (stream, index, is_aside) = (self.stream, self.recorded, self.trusts_tracer);
        self.recorded += 1;
        let Tools { events, side, .. } = &mut self.kit.tools;
        if index == events.len() {
            events.push(Event::new(&stream.context)?);
        }
        events[index].record(if is_aside { side } else { stream })
    }
}

impl Drop for CudaSampler<'_> {
    fn drop(&mut self) {
        self.abandon();
        // An application gets its memory back.
        if !process::is_ours() || self.pool.is_some() {
            self.kit.flusher.release(self.stream);
        }
    }
}

impl Sampler for CudaSampler<'_> {
    crate::abilities!(
        launches: Launches, tracing: Tracing, graphs: Graphs, stray_search: StraySearch,
        streams: Streams, sensors: Sensors, profiler: Profiler, inspection: Inspection,
    );

    fn calibrate(&mut self) -> Result<()> {
        let (stream, kit) = (self.stream, &mut *self.kit);
        // A kernel loads at its first launch, which would block behind a gate.
        kit.tools.launch_empty(stream)?;
        kit.tools.launch_padded(stream, BULKY_STEPS)?;
        kit.timer = timer::model(&mut kit.tools)?;
        Ok(())
    }

    fn traits(&self) -> Traits {
        let events = self.kit.timer;
        let records =
            TimerModel { handover_s: events.handover_s, ..TimerModel::exact(events.tick_s, events.between_processes) };
        let (clock, timer) = if self.tracer.is_some() { (Clock::Traced, records) } else { (Clock::Events, events) };
        // A shut gate costs nothing, so the slack can cover a descheduled thread.
        let gate_slack = Duration::from_millis(25);
        // A large product takes 2 % longer after 100 µs of idling. Eight launches leave each sample in its slot.
        let run_up = 8;
        Traits {
            has_own_launch_gap: true,
            gate_slack,
            run_up,
            routes: Some(timer::routes(timer)),
            ..Traits::new(clock, timer, DeviceKind::Gpu)
        }
    }

    fn caveat(&self) -> Option<Caveat> {
        self.refusal.as_ref().map(|cause| Caveat::NoGate(cause.to_string()))
    }

    fn begin(&mut self, gate: Option<Duration>) -> Result<()> {
        if let Some(tracer) = &mut self.tracer {
            tracer.begin_round();
        }
        let stream = self.stream;
        self.recorded = 0;
        self.gate = match gate.map(|deadline| self.kit.tools.gate.hold(stream, deadline)) {
            None => GateState::Unused,
            Some(Ok(_)) => GateState::Shut,
            Some(Err(cause)) => {
                self.refusal = Some(cause);
                GateState::Refused
            }
        };
        let cycles = timer::dither_cycles(self.rounds, self.kit.timer.tick_s);
        self.kit.tools.start_clock(stream, cycles)
    }

    fn gate_lapsed(&mut self) -> bool {
        self.gate == GateState::Refused || (self.gate == GateState::Shut && self.kit.tools.gate.lapsed())
    }

    fn flush(&mut self, cache: Cache) -> Result<()> {
        if needs_spacer(self.rounds, self.recorded / 2) {
            self.launch_empty()?;
        }
        if cache != Cache::Warm {
            self.kit.flusher.allocate(self.stream, self.pool)?;
        }
        let (stream, before_events, is_held) = (self.stream, self.tracer.is_none(), self.gate == GateState::Shut);
        let Kit { tools, flusher, .. } = &mut *self.kit;
        match cache {
            Cache::Clean => flusher.read(tools, stream, before_events),
            Cache::Dirty => {
                // Writing evicts no line that persists. The driver's call for that cannot be queued.
                if is_held {
                    flusher.read(tools, stream, false)?
                } else {
                    persisting::reset(&stream.context)
                }
                flusher.write(stream)
            }
            _ => Ok(()),
        }
    }

    fn start(&mut self, _: bool) -> Result<()> {
        self.record()?;
        let Some(tracer) = &mut self.tracer else { return Ok(()) };
        if tracer.is_everywhere() {
            // Every stream then waits for the gate and the flush. An older driver can only wait for them here.
            let start = &self.kit.tools.events[self.recorded - 1];
            self.stream.context.order_after(start).or_else(|_| self.stream.wait())?;
        }
        tracer.open_sample();
        Ok(())
    }

    fn stop(&mut self, _: Vec<Returned>) -> Result<()> {
        self.record()?;
        let (gate, is_held) = (&self.kit.tools.gate, self.gate == GateState::Shut);
        if let Some(tracer) = &mut self.tracer {
            tracer.close_sample(&|| is_held && gate.lapsed());
        }
        Ok(())
    }

    fn end(&mut self) -> Result<Round> {
        let (stream, was_gated) = (self.stream, self.gate == GateState::Shut && !self.gate_lapsed());
        self.abandon();
        stream.wait()?;
        // Only now: a launch queued behind the last sample would add 0.15 µs to it.
        self.kit.tools.stop_clock(stream)?;
        stream.wait()?;
        let recorded = std::mem::take(&mut self.recorded);
        self.rounds += usize::from(recorded > 0);
        let recorded = if self.trusts_tracer { 0 } else { recorded };
        let pairs = self.kit.tools.events[..recorded].chunks_exact(2);
        let times_s = pairs.map(|pair| pair[1].seconds_since(&pair[0])).collect::<Result<Vec<_>>>()?;
        self.clock_hz = self.kit.tools.take_clock_hz();
        let mut round = Round { times_s, clock_hz: self.clock_hz, ..Round::default() };
        if let Some(tracer) = &mut self.tracer {
            // Without a gate, the events include the host's time too.
            let checks = was_gated && !self.trusts_tracer && !tracer.is_everywhere();
            (round.times_s, round.activities) =
                tracer.end_round(&stream.context, checks.then_some(&round.times_s))?.into_iter().unzip();
            self.trusts_tracer |= checks;
        }
        Ok(round)
    }

    fn abandon(&mut self) {
        self.kit.tools.gate.open();
        self.gate = GateState::Unused;
    }

    fn finish(&mut self) -> Result<()> {
        self.stream.context.wait()
    }

    fn launch_empty(&mut self) -> Result<()> {
        self.kit.tools.launch_empty(self.stream)
    }
}

impl Launches for CudaSampler<'_> {
    fn empty_kernel_s(&mut self) -> Result<f64> {
        empty_kernel::seconds(&self.kit.tools, self.clock_hz)
    }

    fn launch_padded(&mut self, steps: usize) -> Result<()> {
        self.kit.tools.launch_padded(self.stream, steps)
    }

    fn copy_a_little(&mut self, direction: Direction) -> Result<()> {
        self.kit.tools.copy_a_little(self.stream, direction)
    }
}

impl Tracing for CudaSampler<'_> {
    fn trace(&mut self, scope: Scope) -> Result<()> {
        self.trusts_tracer = false;
        match (&mut self.tracer, scope) {
            (_, Scope::Off) => self.tracer = None,
            (Some(tracer), _) => tracer.scope = scope,
            (None, _) => self.tracer = Some(Tracer::new(scope)?),
        }
        Ok(())
    }

    fn survey(&mut self, work: &mut dyn Probe, calls: usize) -> Outcome<Survey> {
        let tracer = self.tracer.as_mut().ok_or_else(|| Error::new("tracing is off"))?;
        tracer.survey(&self.stream.context, work, calls)
    }
}

impl Graphs for CudaSampler<'_> {
    fn capture(&mut self, work: &mut dyn FnMut() -> Outcome) -> Outcome<Replay> {
        self.finish()?;
        let stream = self.stream.clone();
        let tracked = stream.context.owner.clone().filter(|context| context.is_event_tracking());
        let untracked = tracked.clone().filter(|_| process::is_ours()).map(Untracked::new);
        let (graph, queued) = Graph::capture(&stream, work)?;
        let graph =
            queued.and_then(|()| Ok(graph?)).map_err(|cause| match tracked.filter(|_| untracked.is_none()) {
                Some(context) => {
                    // A failed capture leaves errors of its own making in cudarc.
                    let _ = context.check_err();
                    format!("{cause}. {TRACKING_REMEDY}").into()
                }
                None => cause,
            })?;
        Ok(Box::new(move || graph.launch(&stream)))
    }
}

impl StraySearch for CudaSampler<'_> {
    fn find_strays(&mut self, work: &mut dyn Probe, search: Search) -> Outcome<Strays> {
        let kit = &mut *self.kit;
        strays::find(&mut kit.tools, &mut kit.search, self.stream, work, search)
    }
}

impl Streams for CudaSampler<'_> {
    fn hold_others(&mut self) -> Result<()> {
        self.kit.search.hold_other_streams(self.stream)
    }
}

impl Sensors for CudaSampler<'_> {
    fn other_processes(&mut self) -> usize {
        self.kit.card.and_then(Card::processes).map_or(0, |count| count.saturating_sub(1))
    }

    fn is_power_capped(&mut self) -> bool {
        self.kit.card.is_some_and(Card::is_power_capped)
    }

    fn usual_clock_hz(&mut self) -> f64 {
        self.kit.usual_clock_hz
    }

    fn set_usual_clock_hz(&mut self, clock_hz: f64) {
        self.kit.usual_clock_hz = clock_hz;
    }

    fn power_meter(&mut self) -> Option<PowerMeter> {
        let card = self.kit.card?;
        Some(Box::new(move |time| card.watts(time)))
    }
}

impl Profiler for CudaSampler<'_> {
    fn set_profiler(&mut self, on: bool) -> Result<()> {
        // SAFETY: neither takes arguments.
        self.stream
            .context
            .with(|driver| unsafe { if on { driver.cuProfilerStart() } else { driver.cuProfilerStop() } })
    }
}

/// Whether an empty kernel goes before this sample's flush.
///
/// A stream's launches take turns in a ring of slots, eight on Hopper, and events read up to 0.6 µs more in some slots
/// than in others. With an even number of launches a sample, the work would keep to half of them or fewer, and the
/// overhead might be measured in the others. The spacers make the launches odd in number over any two samples, and
/// over any two rounds, so every series visits all slots alike.
fn needs_spacer(round: usize, sample: usize) -> bool {
    (if sample == 0 { round } else { sample }) % 2 == 1
}

const TRACKING_REMEDY: &str = "cudarc's event tracking may be why: measure in a worker process, or call the context's \
    `disable_event_tracking` if no other thread uses its buffers";

/// Suspends cudarc's event tracking. It makes each launch wait for events from before the capture, which the driver
/// refuses. The switch is for the whole context, so this is only for a process that runs nothing but the benchmark.
struct Untracked(std::sync::Arc<cudarc::driver::CudaContext>);

impl Untracked {
    fn new(context: std::sync::Arc<cudarc::driver::CudaContext>) -> Self {
        // SAFETY: the process is ours, the device is idle, and nothing that is captured runs until tracking is back.
        unsafe { context.disable_event_tracking() };
        Self(context)
    }
}

impl Drop for Untracked {
    fn drop(&mut self) {
        // SAFETY: this restores the user's setting.
        unsafe { self.0.enable_event_tracking() };
        // A failed capture leaves errors of its own making in cudarc.
        let _ = self.0.check_err();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_of_a_round_visits_every_slot_however_many_kernels_the_work_has() {
        for (depth, launches) in
            [1, 2, 4, 8].into_iter().flat_map(|depth| (1..=9).map(move |launches| (depth, launches)))
        {
            let (mut next, mut visits) = (0, vec![[0; 8]; depth]);
            for round in 0..16 {
                for (sample, visits) in visits.iter_mut().enumerate() {
                    next += usize::from(needs_spacer(round, sample));
                    visits[next % 8] += 1;
                    next += launches;
                }
                // The two readings of the clocks.
                next += 2;
            }
            assert_eq!(visits, vec![[2; 8]; depth], "{launches} launches a sample");
        }
    }
}
