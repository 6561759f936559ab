//! A device with a virtual clock, on which the measurement can be tested against exact answers.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use base::{Cache, DeviceInfo, DeviceKind, Fetch, Outcome, ProcessNoise, Result, TimerModel, make};
use device::api::{
    Activity, Caveat, Clock, Direction, Launches, PowerMeter, Probe, Returned, Round, Routes, Sampler, Scope, Search,
    Sensors, StraySearch, Strays, Survey, Tracing, Traits,
};

pub(crate) const TICK_NS: u64 = 32;
pub(crate) const RATED_HZ: u64 = 2_000_000_000;
pub(crate) const GATE_SLACK: Duration = Duration::from_millis(25);
pub(crate) const EMPTY_KERNEL_NS: u64 = 800;
/// What two events read with nothing between them.
pub(crate) const GAP_NS: u64 = 1216;
/// What it takes to go from one engine to another.
pub(crate) const HANDOVER_NS: u64 = 4096;
const FLUSH_NS: u64 = 32_000;
pub(crate) const HOST_CALL_NS: u64 = 2_000;
/// What large arguments add to a sample's reading.
const BULKY_NS: u64 = 320;
/// What a sample reads more with this many bulky launches queued behind it.
const FETCH: (usize, u64) = (4, 704);
/// The shares of the rated clock at which hungry kernels run, rested and at the power limit.
pub(crate) const HUNGRY_CLOCKS: [f64; 2] = [0.875, 0.75];
/// Hungry kernels reach the limit when they have run this long, less half of the time in which they have not.
const HEAT_LIMIT_NS: u64 = 55_000_000;
/// How long another context runs before ours gets a turn.
const SLICE_NS: u64 = 2_000_000;

/// What events read above a sample's kernels. As on a real device, it depends on the round.
pub(crate) fn overhead_ns(depth: usize, cache: Cache) -> u64 {
    2_048 + 64 * depth as u64 + if cache == Cache::Warm { 320 } else { 0 }
}

/// Clones are the same device, so that work can launch on what the measurement is driving.
#[derive(Clone, Default)]
pub(crate) struct Simulated(Rc<RefCell<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub now_ns: u64,
    /// The clock at each moment, if it is not always the rated one.
    pub clock_hz: Option<fn(u64) -> f64>,
    /// How many launches fit behind the gate, if not any number.
    pub capacity: Option<usize>,
    pub refuses_gate: bool,
    pub has_no_tracer: bool,
    /// Makes each handover take anything up to twice as long as the average one.
    pub handover_luck: Option<fastrand::Rng>,
    /// What becomes of each reading, on a timer that is not exact.
    pub distortion: Option<Box<dyn FnMut(u64) -> u64>>,
    /// Whether the device owns up to a distortion that moves with time.
    pub wanders: bool,
    /// How much longer each kernel runs while it is traced.
    pub tracing_ns: u64,
    pub strays: Option<Strays>,
    /// Whether only a close look finds those.
    pub are_strays_shy: bool,
    /// Whether a trace shows another thread that launches after the call.
    pub has_late_helpers: bool,
    pub other_processes: usize,
    pub shortest_sample_s: f64,
    pub run_up: usize,
    /// The timer's step, if it is not `TICK_NS`. Each reading then starts at a random point of one.
    pub coarse: Option<(u64, fastrand::Rng)>,
    /// How long the host is descheduled for, and after how long a run, on a busy host.
    pub preemption_ns: Option<(u64, u64)>,
    /// Work that another context has yet to run.
    pub elsewhere_ns: u64,
    /// How long the method has slept in all.
    pub paused: Duration,
    /// How far hungry kernels have got towards the power limit.
    pub heat_ns: u64,
    /// How long the host has been blocked behind the gate in all.
    pub blocked_ns: u64,
    /// When the watchdog will open the gate, if it is shut.
    pub gate_until_ns: Option<u64>,
    /// Every flush, with `None` for a wait until idle.
    pub log: Vec<Option<Cache>>,
    is_traced: bool,
    usual_clock_hz: f64,
    /// The clock of the round's latest hungry kernel.
    hungry_hz: Option<f64>,
    /// When the latest hungry kernel ended.
    heated_until_ns: u64,
    /// When each of the round's bulky launches ended.
    bulky_ends_ns: Vec<u64>,
    run_ns: u64,
    lapsed: bool,
    launches: usize,
    /// The copy engine that ran the latest command, if one did.
    engine: Option<Direction>,
    /// When the device will have done all that it was given.
    idle_at_ns: u64,
    cache: Option<Cache>,
    /// The start and the end of each sample, and whether it had a kernel.
    samples: Vec<(u64, u64, bool)>,
}

impl State {
    /// Lets the host's time pass, in which the watchdog may go off.
    fn pass(&mut self, ns: u64) {
        self.now_ns += ns;
        if let Some((away_ns, after_ns)) = self.preemption_ns {
            self.now_ns += away_ns * ((self.run_ns + ns) / after_ns);
            self.run_ns = (self.run_ns + ns) % after_ns;
        }
        if self.gate_until_ns.take_if(|until| *until <= self.now_ns).is_some() {
            self.lapsed = true;
        }
    }

    fn block(&mut self) {
        if let Some(until) = self.gate_until_ns {
            self.blocked_ns += until - self.now_ns;
            self.pass(until - self.now_ns);
        }
    }

    /// Queues `ns` of work, and returns when it ends. Behind a shut gate the device never idles.
    fn queue(&mut self, ns: u64) -> u64 {
        if self.gate_until_ns.is_none() {
            self.idle_at_ns = self.idle_at_ns.max(self.now_ns);
        }
        self.idle_at_ns += ns;
        self.idle_at_ns
    }

    fn heat_at(&self, ns: u64) -> u64 {
        self.heat_ns.saturating_sub(ns.saturating_sub(self.heated_until_ns) / 2)
    }

    fn queue_on(&mut self, engine: Option<Direction>, ns: u64) {
        let moves = std::mem::replace(&mut self.engine, engine) != engine;
        let handover_ns = self.handover_luck.as_mut().map_or(HANDOVER_NS, |luck| luck.u64(..2 * HANDOVER_NS));
        self.queue(ns + if moves { handover_ns } else { 0 });
    }
}

impl Simulated {
    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub fn untraceable() -> Self {
        let gpu = Self::default();
        gpu.state().has_no_tracer = true;
        gpu
    }

    pub fn info() -> DeviceInfo {
        make!(DeviceInfo { clock_hz: Some(RATED_HZ) })
    }

    /// Launches a kernel that takes `ns` at the rated clock.
    pub fn launch(&self, ns: u64) {
        let mut state = self.state();
        state.launches += 1;
        if state.capacity.is_some_and(|capacity| state.launches > capacity) {
            state.block();
        }
        state.pass(HOST_CALL_NS);
        let slowdown = state.clock_hz.map_or(1.0, |clock| RATED_HZ as f64 / clock(state.now_ns));
        let ns = ns + if state.is_traced { state.tracing_ns } else { 0 };
        state.queue_on(None, (ns as f64 * slowdown) as u64);
        if let Some((.., has_kernel)) = state.samples.last_mut() {
            *has_kernel = true;
        }
    }

    /// Like `launch`, for a kernel with large arguments.
    pub fn launch_large(&self, ns: u64) {
        self.launch(ns);
        let mut state = self.state();
        let end_ns = state.idle_at_ns;
        state.bulky_ends_ns.push(end_ns);
    }

    /// Like `launch`, for a kernel that draws so much power that the clock sags.
    pub fn launch_hungry(&self, ns: u64) {
        let mut state = self.state();
        state.pass(HOST_CALL_NS);
        let start_ns = state.queue(0);
        let heat_ns = state.heat_at(start_ns);
        let share = HUNGRY_CLOCKS[usize::from(heat_ns >= HEAT_LIMIT_NS)];
        let ns = (ns as f64 / share) as u64;
        state.queue_on(None, ns);
        (state.heat_ns, state.heated_until_ns) = ((heat_ns + ns).min(2 * HEAT_LIMIT_NS), start_ns + ns);
        state.hungry_hz = Some(share * RATED_HZ as f64);
        state.samples.last_mut().into_iter().for_each(|(.., has_kernel)| *has_kernel = true);
    }

    pub fn copy(&self, direction: Direction, ns: u64) {
        let mut state = self.state();
        state.pass(HOST_CALL_NS);
        state.queue_on(Some(direction), ns);
    }

    pub fn synchronise(&self) {
        let mut state = self.state();
        state.block();
        if state.idle_at_ns > state.now_ns {
            let turn_ns = state.elsewhere_ns.min(SLICE_NS);
            let left_ns = state.idle_at_ns - state.now_ns + turn_ns;
            state.elsewhere_ns -= turn_ns;
            state.pass(left_ns);
        }
    }

    pub fn compute_on_host(&self, time: Duration) {
        self.state().pass(time.as_nanos() as u64);
    }
}

impl Sampler for Simulated {
    device::abilities!(launches: Launches, tracing: Tracing, stray_search: StraySearch, sensors: Sensors);

    fn now(&self) -> Duration {
        Duration::from_nanos(self.state().now_ns)
    }

    fn pause(&mut self, time: Duration) {
        self.state().paused += time;
        self.compute_on_host(time);
    }

    fn traits(&self) -> Traits {
        let (state, noise) = (self.state(), ProcessNoise::guess(DeviceKind::Gpu));
        let tick_s = state.coarse.as_ref().map_or(TICK_NS, |(tick_ns, _)| *tick_ns) as f64 / 1e9;
        let events = TimerModel {
            tick_s,
            blur_s: tick_s.max(0.3e-6),
            resolution_s: 64e-9,
            overhead_s: overhead_ns(1, Cache::Warm) as f64 / 1e9,
            round_depth: 4,
            handover_s: 2.0 * HANDOVER_NS as f64 / 1e9,
            fetch: Some(Fetch { launches: FETCH.0, stall_s: FETCH.1 as f64 / 1e9 }),
            between_processes: noise,
        };
        let (clock, timer) =
            if state.is_traced { (Clock::Traced, TimerModel::exact(tick_s, noise)) } else { (Clock::Events, events) };
        Traits {
            gate_slack: GATE_SLACK,
            has_wandering_overhead: state.wanders,
            shortest_sample_s: state.shortest_sample_s,
            run_up: state.run_up,
            routes: Some(Routes {
                slow_quantile: 0.9,
                least_handover_s: timer.jitter_s().max(1.5e-6),
                crowded_depth: 64,
                bulky_steps: 8,
                plain_steps: 2,
            }),
            ..Traits::new(clock, timer, DeviceKind::Gpu)
        }
    }

    fn caveat(&self) -> Option<Caveat> {
        self.state().refuses_gate.then(|| Caveat::NoGate("it has no stream waits".into()))
    }

    fn begin(&mut self, gate: Option<Duration>) -> Result<()> {
        let mut state = self.state();
        state.queue(0);
        (state.lapsed, state.launches) = (gate.is_some() && state.refuses_gate, 0);
        state.gate_until_ns =
            gate.filter(|_| !state.refuses_gate).map(|deadline| state.now_ns + deadline.as_nanos() as u64);
        state.samples.clear();
        state.bulky_ends_ns.clear();
        state.hungry_hz = None;
        Ok(())
    }

    fn gate_lapsed(&mut self) -> bool {
        self.state().lapsed
    }

    fn flush(&mut self, cache: Cache) -> Result<()> {
        let mut state = self.state();
        state.cache = Some(cache);
        state.log.push(Some(cache));
        state.queue_on(None, if cache == Cache::Warm { 0 } else { FLUSH_NS });
        Ok(())
    }

    fn start(&mut self, _: bool) -> Result<()> {
        let mut state = self.state();
        let start = state.queue(0);
        state.samples.push((start, start, false));
        Ok(())
    }

    fn stop(&mut self, _: Vec<Returned>) -> Result<()> {
        let mut state = self.state();
        state.samples.last_mut().unwrap().1 = state.queue(0);
        Ok(())
    }

    fn end(&mut self) -> Result<Round> {
        let clock_hz = self.0.borrow().clock_hz.map_or(RATED_HZ as f64, |clock| clock(self.0.borrow().now_ns));
        self.abandon();
        self.synchronise();
        let mut state = self.state();
        let is_limited = state.heat_at(state.now_ns) >= HEAT_LIMIT_NS / 2;
        let clock_hz = state.hungry_hz.unwrap_or(if is_limited { HUNGRY_CLOCKS[0] * clock_hz } else { clock_hz });
        let samples = std::mem::take(&mut state.samples);
        let (overhead, gap) = if state.is_traced {
            (0, 0)
        } else {
            (overhead_ns(samples.len(), state.cache.unwrap_or(Cache::Warm)), GAP_NS)
        };
        let mut read = |&(start, end, has_kernel): &(u64, u64, bool)| {
            let bulky =
                |ends: std::ops::Range<u64>| state.bulky_ends_ns.iter().filter(|end| ends.contains(end)).count();
            let for_bulk = BULKY_NS * bulky(start + 1..end + 1).min(1) as u64
                + FETCH.1 * u64::from(bulky(end + 1..u64::MAX) >= FETCH.0);
            let exact = end - start + if has_kernel { overhead + for_bulk } else { gap };
            let read = state.distortion.as_mut().map_or(exact, |distort| distort(exact));
            match &mut state.coarse {
                Some((tick_ns, phase)) => (read + phase.u64(..*tick_ns)) / *tick_ns * *tick_ns,
                None => read / TICK_NS * TICK_NS,
            }
        };
        let times_s: Vec<_> = samples.iter().map(|sample| read(sample) as f64 / 1e9).collect();
        let traced = times_s.iter().filter(|_| state.is_traced);
        let activities = traced.map(|&seconds| vec![Activity { name: "kernel".into(), seconds }]).collect();
        Ok(Round { times_s, activities, clock_hz: Some(clock_hz), ..Round::default() })
    }

    fn abandon(&mut self) {
        self.state().gate_until_ns = None;
    }

    fn finish(&mut self) -> Result<()> {
        self.synchronise();
        self.state().log.push(None);
        Ok(())
    }

    fn launch_empty(&mut self) -> Result<()> {
        self.launch(EMPTY_KERNEL_NS);
        Ok(())
    }
}

impl Tracing for Simulated {
    fn trace(&mut self, scope: Scope) -> Result<()> {
        if self.state().has_no_tracer && scope != Scope::Off {
            base::bail!("there is no tracer");
        }
        self.state().is_traced = scope != Scope::Off;
        Ok(())
    }

    fn survey(&mut self, work: &mut dyn Probe, calls: usize) -> Outcome<Survey> {
        self.state().launches = 0;
        (0..calls).try_for_each(|_| work.call())?;
        let State { launches, has_late_helpers: is_late, .. } = *self.state();
        Ok(Survey { launches: [launches / calls.max(1); 2], has_helpers: is_late, is_late, has_strangers: false })
    }
}

impl Launches for Simulated {
    fn launch_padded(&mut self, steps: usize) -> Result<()> {
        if steps > 2 {
            self.launch_large(EMPTY_KERNEL_NS)
        } else {
            self.launch(EMPTY_KERNEL_NS)
        }
        Ok(())
    }

    fn copy_a_little(&mut self, direction: Direction) -> Result<()> {
        self.copy(direction, 1_600);
        Ok(())
    }

    fn empty_kernel_s(&mut self) -> Result<f64> {
        let state = self.state();
        Ok(EMPTY_KERNEL_NS as f64 / 1e9 * state.clock_hz.map_or(1.0, |clock| RATED_HZ as f64 / clock(state.now_ns)))
    }
}

impl StraySearch for Simulated {
    fn find_strays(&mut self, _: &mut dyn Probe, search: Search) -> Outcome<Strays> {
        let is_missed = self.state().are_strays_shy && search.glance.is_some();
        Ok(self.state().strays.filter(|_| !is_missed).unwrap_or(Strays::None))
    }
}

impl Sensors for Simulated {
    fn is_power_capped(&mut self) -> bool {
        false
    }

    fn usual_clock_hz(&mut self) -> f64 {
        self.state().usual_clock_hz
    }

    fn set_usual_clock_hz(&mut self, clock_hz: f64) {
        self.state().usual_clock_hz = clock_hz;
    }

    fn power_meter(&mut self) -> Option<PowerMeter> {
        None
    }

    fn other_processes(&mut self) -> usize {
        self.state().other_processes
    }
}
