//! Finds the causes of a kernel's time in its facts and counters.
//!
//! A unit at its peak is the cause only if its work is needed. So waste is looked for first, then too few warps, and
//! only then the busiest unit.

use base::{DeviceInfo, MemoryAccess, OccupancyLimit, SampledLine};

use super::KernelFindingKind::{self, *};
use super::{ExplainedKernel, KernelFinding, lines, whole_percent};
use crate::counters::{Access, Counters, Traffic, Unit};

const MOST_FINDINGS: usize = 3;

/// Shares of a unit's peak. Few kernels get far past the first, more warps would not help much past the second, and under
/// the third the unit is not what the kernel waits for.
const SATURATED: f64 = 0.75;
const BUSY: f64 = 0.6;
const LIMITING: f64 = 0.45;
/// Kernels for tensor cores hide latency with few warps by design.
const USES_TENSOR_CORES: f64 = 0.1;

/// A warp that reads one word, or is off by one sector, wastes less than this many sectors a request.
const LEAST_WASTED_SECTORS: f64 = 2.5;
const MOST_USED_SHARE: f64 = 0.6;
/// Waste counts from this share of all sectors.
const LEAST_TRAFFIC_SHARE: f64 = 0.2;
/// It must also be this many for each busy cycle of a multiprocessor, which is a few percent of what DRAM can give.
const LEAST_SECTOR_RATE: f64 = 0.02;
/// The hardware counts some waits for other reasons as conflicts.
pub(super) const LEAST_WAYS: f64 = 1.5;
const LEAST_CONFLICT_RATE: f64 = 0.1;
/// Starting and ending a kernel take about this long.
const ENDS_S: f64 = 2e-6;
const SHORT_S: f64 = 5e-6;
/// No chip gives a thread more.
const MOST_REGISTERS: u32 = 255;

/// A finding, and roughly the share of the kernel's time that its cause takes.
struct Costed(f64, KernelFinding);

fn costed(cost: f64, kind: KernelFindingKind, message: String) -> Costed {
    Costed(cost, KernelFinding { kind, message })
}

/// The most costly first.
pub(super) fn of(kernel: &ExplainedKernel, device: &DeviceInfo, sampled: &[SampledLine]) -> Vec<KernelFinding> {
    let Some(load) = Load::of(kernel.read(), sampled) else {
        return few_blocks(kernel, device).into_iter().map(|it| it.1).collect();
    };
    let small_grid = few_blocks(kernel, device).filter(|_| load.busiest().1 < SATURATED);
    if !load.counters.are_whole() {
        let saturated = bound(&load).filter(|_| load.busiest().1 >= SATURATED);
        return small_grid.or(saturated).into_iter().map(|it| it.1).collect();
    }
    let mut found: Vec<_> = [uncoalesced(&load), bank_conflicts(&load), local_memory(kernel, &load)]
        .into_iter()
        .flatten()
        .filter(|_| !load.hides_waste())
        .collect();
    let has_waste = !found.is_empty();
    let is_starved = load.busiest().1 < BUSY && load.share(Unit::Tensor) < USES_TENSOR_CORES;
    let too_few = || few_threads(kernel).or_else(|| low_occupancy(kernel, &load, has_waste)).filter(|_| is_starved);
    found.extend(small_grid.or_else(too_few));
    if found.is_empty() {
        let ends_share = kernel.each_s().map_or(0.0, |each_s| ENDS_S / each_s);
        found.extend(bound(&load).filter(|unit| unit.0 > ends_share).or_else(|| waiting(kernel, &load)));
    }
    tiny_sort::stable::sort_by(&mut found, |a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(MOST_FINDINGS).map(|it| it.1).collect()
}

/// How busy the device's units were.
struct Load<'a> {
    counters: Counters<'a>,
    sampled: &'a [SampledLine],
    cycles: f64,
    /// The busiest of each group, with its share of its peak.
    memory: (Unit, f64),
    arithmetic: (Unit, f64),
}

impl<'a> Load<'a> {
    fn of(counters: Counters<'a>, sampled: &'a [SampledLine]) -> Option<Self> {
        let busiest = |units: &[Unit]| {
            units.iter().filter_map(|&unit| Some((unit, counters.use_of(unit)?))).max_by(|a, b| a.1.total_cmp(&b.1))
        };
        let (memory, arithmetic) = (busiest(&Unit::MEMORY)?, busiest(&Unit::ARITHMETIC)?);
        Some(Self { counters, sampled, cycles: counters.active_cycles()?, memory, arithmetic })
    }

    fn share(&self, unit: Unit) -> f64 {
        self.counters.use_of(unit).unwrap_or(0.0)
    }

    fn busiest(&self) -> (Unit, f64) {
        if self.arithmetic.1 > self.memory.1 { self.arithmetic } else { self.memory }
    }

    fn traffic(&self) -> impl Iterator<Item = (Access, Traffic)> {
        Access::ALL.into_iter().filter_map(|access| Some((access, self.counters.global(access)?)))
    }

    /// Whether work that is needed takes so long that mending any waste would gain little.
    fn hides_waste(&self) -> bool {
        let useful: f64 = self.traffic().map(|(_, traffic)| traffic.useful_bytes()).sum();
        let needed_dram =
            self.counters.all_dram_bytes().map_or(0.0, |all| (useful / all).min(1.0) * self.share(Unit::Dram));
        (needed_dram >= SATURATED && needed_dram >= self.share(Unit::L1))
            || (self.arithmetic.1 >= BUSY && self.arithmetic.1 > self.memory.1 + (1.0 - SATURATED) / 2.0)
    }

    /// `L1 is at 84% of its peak and DRAM at 40%.`
    fn evidence(&self, unit: Unit) -> String {
        let other = if unit == Unit::Dram { Unit::Sm } else { Unit::Dram };
        let beside =
            self.counters.use_of(other).map(|share| format!(" and {} at {}", other.name(), whole_percent(share)));
        format!("{} is at {} of its peak{}.", unit.name(), whole_percent(self.share(unit)), beside.unwrap_or_default())
    }

    /// `no unit is past 34% of its peak`. That holds for SM too, which a kernel's row shows.
    fn all_idle(&self) -> String {
        format!("no unit is past {} of its peak", whole_percent(self.busiest().1.max(self.share(Unit::Sm))))
    }

    fn line_of(&self, accesses: &[MemoryAccess]) -> String {
        lines::pointer(self.sampled, accesses).unwrap_or_default()
    }

    fn main_stall(&self) -> String {
        let stall = self.counters.stalls().into_iter().next();
        stall
            .map(|(stall, share)| format!(" Warps wait for {} {} of the time.", stall.words, whole_percent(share)))
            .unwrap_or_default()
    }

    /// A sentence on what would shorten the main stall.
    fn cure_for_stall(&self) -> Option<String> {
        let (stall, _) = self.counters.stalls().into_iter().next()?;
        match self.counters.atomic_share().filter(|&share| stall.is_global && share >= LEAST_TRAFFIC_SHARE) {
            Some(share) => Some(format!(
                " Atomics make {} of its requests: spread them over more addresses, or add up within a block first.",
                whole_percent(share)
            )),
            None => stall.cure.map(|cure| format!(" {cure}.")),
        }
    }
}

fn uncoalesced(load: &Load) -> Option<Costed> {
    let wasted = |traffic: &Traffic| traffic.sectors - traffic.needed_sectors;
    let is_scattered = |(_, it): &(Access, Traffic)| {
        it.needed_sectors < MOST_USED_SHARE * it.sectors && wasted(it) >= LEAST_WASTED_SECTORS * it.requests
    };
    let scattered: Vec<_> = load.traffic().filter(is_scattered).collect();
    let waste: f64 = scattered.iter().map(|(_, traffic)| wasted(traffic)).sum();
    let share = waste / load.traffic().map(|(_, traffic)| traffic.sectors).sum::<f64>();
    let words = |(access, it): &(Access, Traffic)| {
        let [sectors, needed] = [it.sectors, it.needed_sectors].map(|count| count / it.requests);
        format!("{}s touch {sectors:.1} sectors a request where {needed:.1} would hold their bytes", access.noun())
    };
    (share >= LEAST_TRAFFIC_SHARE && waste / load.cycles >= LEAST_SECTOR_RATE).then(|| {
        let message = format!(
            "Global memory: {}. {} Have neighbouring threads use neighbouring addresses, through shared memory if need be.{}",
            scattered.iter().map(words).collect::<Vec<_>>().join(", and "),
            load.evidence(load.memory.0),
            load.line_of(&Vec::from_iter(scattered.iter().map(|(access, _)| access.of_global_memory())))
        );
        costed(share * load.memory.1, Uncoalesced, message)
    })
}

fn bank_conflicts(load: &Load) -> Option<Costed> {
    let each = Access::PLAIN.into_iter().filter_map(|access| Some((access, load.counters.conflict_ways(access)?)));
    let conflicting: Vec<_> = each.filter(|(_, (ways, _))| *ways >= LEAST_WAYS).collect();
    let rate = conflicting.iter().map(|(_, (_, lost))| lost).sum::<f64>() / load.cycles;
    let words = |(access, (ways, _)): &(Access, (f64, f64))| {
        let ways = if *ways < 9.5 { format!("{ways:.1}") } else { format!("{ways:.0}") };
        format!("{}-way bank conflicts in {}s", ways.trim_end_matches(".0"), access.noun())
    };
    (rate >= LEAST_CONFLICT_RATE).then(|| {
        let message = format!(
            "Shared memory: {}. {} Pad the tile's rows, so that a warp's words are in different banks.{}",
            conflicting.iter().map(words).collect::<Vec<_>>().join(", and "),
            load.evidence(Unit::L1),
            load.line_of(&Vec::from_iter(conflicting.iter().map(|(access, _)| access.of_shared_memory())))
        );
        costed(rate.min(load.share(Unit::L1)), BankConflicts, message)
    })
}

fn local_memory(kernel: &ExplainedKernel, load: &Load) -> Option<Costed> {
    let [local, global] = load.counters.local_and_global_sectors()?;
    let (share, size) = (local / (local + global), kernel.local_bytes.filter(|&bytes| bytes > 0));
    (share >= LEAST_TRAFFIC_SHARE && local / load.cycles >= LEAST_SECTOR_RATE).then(|| {
        let message = format!(
            "Local memory: spilled registers or indexed arrays{} make {} of the loads' and stores' traffic. {} Index arrays \
             only by constants, or keep fewer values at once{}.{}",
            size.map(|bytes| format!(", {bytes} bytes a thread,")).unwrap_or_default(),
            whole_percent(share),
            load.evidence(load.memory.0),
            if kernel.registers < Some(MOST_REGISTERS) { ", or allow more registers" } else { "" },
            load.line_of(&[MemoryAccess::Local])
        );
        costed(share * load.memory.1, LocalMemory, message)
    })
}

/// The one finding that needs no counters.
fn few_blocks(kernel: &ExplainedKernel, device: &DeviceInfo) -> Option<Costed> {
    let (blocks, all) = (kernel.blocks()?, device.compute_units? as f64);
    (blocks < SATURATED * all).then(|| {
        let message = format!(
            "Small grid: {blocks} block{} for {all} multiprocessors, so {} of them have nothing to do. Split the work into \
             more blocks, or run more of it at once.",
            if blocks == 1.0 { "" } else { "s" },
            whole_percent(1.0 - blocks / all)
        );
        costed(1.0 - blocks / all, SmallGrid, message)
    })
}

fn few_threads(kernel: &ExplainedKernel) -> Option<Costed> {
    let (waves, filled) = (kernel.waves?, kernel.waves? * kernel.occupancy?);
    (waves <= 0.5 && filled <= 0.25).then(|| {
        let message = format!(
            "Small grid: its warps fill {} of the device, which is too few to hide latency. Launch more threads, with less \
             work for each.",
            whole_percent(filled)
        );
        costed(1.0 - 2.0 * filled, SmallGrid, message)
    })
}

fn low_occupancy(kernel: &ExplainedKernel, load: &Load, has_waste: bool) -> Option<Costed> {
    let (occupancy, waves) = (kernel.occupancy?, kernel.waves?);
    // Up to half is a cause only if blocks are waiting for room and nothing else explains the time.
    if occupancy > if waves > 1.0 && !has_waste { 0.5 } else { 0.25 } {
        return None;
    }
    let (cause, cure) = match kernel.occupancy_limit? {
        OccupancyLimit::Registers => (
            format!("{} registers a thread", kernel.registers?),
            "Keep fewer values at once, or set `__launch_bounds__`",
        ),
        OccupancyLimit::SharedMemory => (
            format!("{} bytes of shared memory a block", kernel.shared_bytes?),
            "Use less, or share it among more threads",
        ),
        OccupancyLimit::Barriers => ("its blocks' barriers".into(), "Use fewer named barriers, or larger blocks"),
        OccupancyLimit::Clusters => ("its clusters".into(), "Use smaller clusters, or larger blocks"),
        OccupancyLimit::BlockSize => {
            (format!("blocks of {} threads", kernel.threads()?), "Use blocks of 128 or 256 threads")
        }
        _ => ("its resources".into(), "Try larger blocks"),
    };
    let message = format!(
        "Low occupancy: {cause} let a multiprocessor hold {} of its warps, and {}.{} {cure}.",
        whole_percent(occupancy),
        load.all_idle(),
        load.main_stall()
    );
    Some(costed((1.0 - occupancy) * (1.0 - load.busiest().1), LowOccupancy, message))
}

fn bound(load: &Load) -> Option<Costed> {
    let (busiest, share) = Some(load.busiest()).filter(|&(_, share)| share >= LIMITING)?;
    // All of DRAM's traffic passes through L2, which then reads about as busy.
    let unit = if busiest == Unit::L2 && load.share(Unit::Dram) >= SATURATED * share { Unit::Dram } else { busiest };
    let share = load.share(unit);
    let (kind, cure) = match unit {
        Unit::Dram if share < SATURATED => (MemoryBound, "Move fewer bytes, or have each thread load more at once"),
        Unit::Dram => (MemoryBound, "Only moving fewer bytes will help much: fuse kernels, or use smaller types"),
        Unit::L2 => (MemoryBound, "Keep what is read again in shared memory or registers"),
        Unit::L1 => (MemoryBound, "Keep what is read again in registers, so that there are fewer loads"),
        Unit::Tensor if share < SATURATED => (
            ComputeBound,
            "The tensor cores rest for much of the time: overlap them with the loads and other arithmetic",
        ),
        Unit::Tensor => (ComputeBound, "Only less arithmetic, or smaller types, will help much"),
        Unit::Fp64 => (ComputeBound, "Do less arithmetic in double precision"),
        Unit::Special => (ComputeBound, "XU runs square roots, sines, exponentials and conversions: do fewer"),
        Unit::Logic | Unit::Multiplier => (ComputeBound, "That unit runs integer arithmetic, as for indices: do less"),
        Unit::Fp32 | Unit::Issue | Unit::Sm => (ComputeBound, "Run fewer instructions, or use a smaller type"),
    };
    let name = if kind == MemoryBound { "Memory-bound" } else { "Compute-bound" };
    let threads = load.counters.active_threads().filter(|&threads| kind == ComputeBound && threads <= 32.0 * BUSY);
    let divergence = threads.filter(|_| unit != Unit::Tensor).map(|threads| {
        format!(
            " Only {threads:.0} of a warp's 32 threads take part in the mean instruction, so make them branch alike."
        )
    });
    let stall = if share < SATURATED { load.main_stall() } else { String::new() };
    let (evidence, line) = (load.evidence(unit), load.line_of(&[]));
    let message = format!("{name}: {evidence}{stall}{} {cure}.{line}", divergence.unwrap_or_default());
    Some(costed(share, kind, message))
}

/// For a kernel that keeps no unit busy, and shows no reason why not.
fn waiting(kernel: &ExplainedKernel, load: &Load) -> Option<Costed> {
    let (each_s, idle) = (kernel.each_s()?, load.all_idle());
    Some(if each_s < SHORT_S {
        let message = format!(
            "Too short: it takes {:.1} µs, and {idle}. Fuse it with another kernel, or give it more to do.",
            each_s * 1e6
        );
        costed(1.0, TooShort, message)
    } else {
        let cure = load.cure_for_stall().unwrap_or_default();
        let message = format!("Latency-bound: {idle}.{}{cure}{}", load.main_stall(), load.line_of(&[]));
        costed(1.0, LatencyBound, message)
    })
}
