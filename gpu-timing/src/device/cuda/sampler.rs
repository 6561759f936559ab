//! Samples on a CUDA stream: event pairs queued behind a gate.

use std::sync::Mutex;
use std::time::Duration;

use super::cupti::{self, Tracer};
use super::graph::Graph;
use super::stream::{Event, Stream};
use super::tools::Tools;
use super::{empty_kernel, nvml, strays};
use crate::device::Command;
use crate::device::sampler::{Cache, Clock, Direction, Probe, Replay, Round, Sampler, Strays, Traits};
use crate::error::{Outcome, Result, lock};

pub(super) struct CudaSampler<'a> {
    stream: &'a Stream,
    /// Where the tools go back to, for the next measurement.
    shelf: &'a Mutex<Option<Box<Tools>>>,
    tools: Option<Box<Tools>>,
    /// How many of the tools' events belong to the current round.
    recorded: usize,
    /// How many rounds have begun.
    rounds: usize,
    gate: GateState,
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
    pub fn new(stream: &'a Stream, shelf: &'a Mutex<Option<Box<Tools>>>) -> Result<Self> {
        let shelved = lock(shelf).take();
        let tools = match shelved {
            Some(tools) => tools,
            None => Box::new(Tools::new(&stream.context)?),
        };
        // A kernel loads at its first launch, which would block behind a gate.
        tools.launch_empty(stream)?;
        let tools = Some(tools);
        Ok(Self {
            stream,
            shelf,
            tools,
            recorded: 0,
            rounds: 0,
            gate: GateState::Unused,
            clock_hz: None,
            tracer: None,
            trusts_tracer: false,
        })
    }

    fn tools(&mut self) -> &mut Tools {
        self.tools.as_mut().expect("the tools are only given back on drop")
    }

    fn record(&mut self) -> Result<()> {
        let (stream, index, is_aside) = (self.stream, self.recorded, self.trusts_tracer);
        self.recorded += 1;
        let Tools { events, side, .. } = self.tools();
        if index == events.len() {
            events.push(Event::new(&stream.context)?);
        }
        events[index].record(if is_aside { side } else { stream })
    }
}

impl Drop for CudaSampler<'_> {
    fn drop(&mut self) {
        self.abandon();
        *lock(self.shelf) = self.tools.take();
    }
}

impl Sampler for CudaSampler<'_> {
    fn traits(&self) -> Traits {
        let clock = if self.tracer.is_some() { Clock::Traced } else { Clock::Events };
        // A shut gate costs nothing, so the slack can cover a descheduled thread.
        Traits { clock, tick_s: 32e-9, gate_slack: Duration::from_millis(25) }
    }

    fn trace(&mut self, on: bool) -> Result<()> {
        (self.tracer, self.trusts_tracer) = (on.then(Tracer::new).transpose()?, false);
        Ok(())
    }

    fn begin(&mut self, gate: Option<Duration>) -> Result<()> {
        self.tracer.iter_mut().for_each(Tracer::begin_round);
        let stream = self.stream;
        (self.recorded, self.rounds) = (0, self.rounds + 1);
        self.gate = match gate.map(|deadline| self.tools().gate.hold(stream, deadline)) {
            None => GateState::Unused,
            Some(Ok(_)) => GateState::Shut,
            Some(Err(_)) => GateState::Refused,
        };
        self.tools().read_clocks(stream, false)
    }

    fn gate_lapsed(&mut self) -> bool {
        self.gate == GateState::Refused || (self.gate == GateState::Shut && self.tools().gate.lapsed())
    }

    fn flush(&mut self, cache: Cache) -> Result<()> {
        if needs_spacer(self.rounds, self.recorded / 2) {
            self.launch_empty()?;
        }
        let (stream, before_events) = (self.stream, self.tracer.is_none());
        self.tools().flush(stream, cache, before_events)
    }

    fn start(&mut self, _: bool) -> Result<()> {
        self.tracer.iter_mut().try_for_each(Tracer::open_sample)?;
        self.record()
    }

    fn stop(&mut self, _: Vec<Command>) -> Result<()> {
        self.record()?;
        self.tracer.iter_mut().try_for_each(Tracer::close_sample)
    }

    fn end(&mut self) -> Result<Round> {
        let stream = self.stream;
        self.tools().gate.open();
        stream.wait()?;
        // Only now: a launch queued behind the last sample would add 0.15 µs to it.
        self.tools().read_clocks(stream, true)?;
        stream.wait()?;
        let recorded = std::mem::take(&mut self.recorded);
        let recorded = if self.trusts_tracer { 0 } else { recorded };
        let pairs = self.tools().events[..recorded].chunks_exact(2);
        let times_s = pairs.map(|pair| pair[1].seconds_since(&pair[0])).collect::<Result<Vec<_>>>()?;
        self.clock_hz = self.tools().take_clock_hz();
        let mut round = Round { times_s, clock_hz: self.clock_hz, activities: Vec::new() };
        if self.tracer.is_some() {
            self.finish()?;
        }
        let was_gated = self.gate == GateState::Shut && !self.gate_lapsed();
        if let Some(tracer) = &mut self.tracer {
            let (traced_s, activities): (Vec<_>, _) = tracer.end_round()?.into_iter().unzip();
            // Without a gate, the events include the host's time too.
            if was_gated && !self.trusts_tracer {
                cupti::check_complete(&traced_s, &round.times_s)?;
                self.trusts_tracer = true;
            }
            round = Round { times_s: traced_s, activities, ..round };
        }
        Ok(round)
    }

    fn abandon(&mut self) {
        self.tools().gate.open();
    }

    fn finish(&mut self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.stream.context.with(|driver| unsafe { driver.cuCtxSynchronize() })
    }

    fn launch_empty(&mut self) -> Result<()> {
        let stream = self.stream;
        self.tools().launch_empty(stream)
    }

    fn copy_a_little(&mut self, direction: Direction) -> Result<()> {
        let stream = self.stream;
        self.tools().copy_a_little(stream, direction)
    }

    fn empty_kernel_s(&mut self) -> Result<f64> {
        let clock_hz = self.clock_hz;
        empty_kernel::seconds(self.tools(), clock_hz)
    }

    fn find_strays(&mut self, work: &mut dyn Probe, gate: Option<Duration>) -> Outcome<Strays> {
        let stream = self.stream;
        strays::find(self.tools(), stream, work, gate)
    }

    fn other_processes(&mut self) -> usize {
        let processes = self.tools().device.pci_bus_id().ok().and_then(|id| nvml::processes(&id));
        processes.map_or(0, |count| count.saturating_sub(1))
    }

    fn capture(&mut self, work: &mut dyn FnMut() -> Outcome) -> Outcome<Replay> {
        self.finish()?;
        let stream = self.stream.clone();
        let _untracked = stream.context.owner.clone().filter(|context| context.is_event_tracking()).map(Untracked::new);
        let (graph, queued) = Graph::capture(&stream, work)?;
        queued?;
        let graph = graph?;
        Ok(Box::new(move || graph.launch(&stream)))
    }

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

/// Suspends cudarc's event tracking. It makes each launch wait for events from before the capture,
/// which the driver refuses.
struct Untracked(std::sync::Arc<cudarc::driver::CudaContext>);

impl Untracked {
    fn new(context: std::sync::Arc<cudarc::driver::CudaContext>) -> Self {
        // SAFETY: the device is idle, and nothing that is captured runs until tracking is back.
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
