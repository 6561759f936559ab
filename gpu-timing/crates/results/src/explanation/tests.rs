//! From the counters that an H200 gave for kernels with one planted cause each.

use std::sync::LazyLock;

use base::{Cache, DeviceInfo};
use serde_json::Value;

use super::KernelFindingKind::*;
use super::*;
use crate::counters::{Arithmetic, Unit};
use crate::{Doubt, DoubtKind, Measurement, Times, Workload};
use base::{MemoryAccess, Waits};

static RECORDED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../../tests/explained/causes.json")).unwrap());

fn device() -> DeviceInfo {
    DeviceInfo::deserialize(&RECORDED["meta"]["gpu_timing"]["devices"][0]).unwrap()
}

fn concluded(mut kernel: ExplainedKernel) -> ExplainedKernel {
    kernel.conclude(&device(), &[]);
    kernel
}

/// Its first finding, once these counters have these values.
fn finding_with(mut kernel: ExplainedKernel, counters: &[(&str, f64)]) -> String {
    kernel.counters.extend(counters.iter().map(|&(name, value)| (name.to_owned(), value)));
    concluded(kernel).findings.remove(0).message
}

/// Each state's planted cause, and its kernels.
fn states() -> impl Iterator<Item = (&'static str, Vec<ExplainedKernel>)> {
    let list = |value: &'static Value| value.as_array().unwrap();
    list(&RECORDED["benchmarks"]).iter().flat_map(move |benchmark| list(&benchmark["states"])).map(move |state| {
        let planted = list(&state["summaries"]).iter().find(|summary| summary["name"] == "Planted").unwrap();
        let kernels = Vec::<ExplainedKernel>::deserialize(&state["gpu_timing"]["kernels"]).unwrap();
        (planted["data"][0]["value"].as_str().unwrap(), kernels.into_iter().map(concluded).collect())
    })
}

fn kernel(name: &str) -> ExplainedKernel {
    states().flat_map(|(_, kernels)| kernels).find(|kernel| kernel.name.contains(name)).unwrap()
}

fn kinds(kernel: &ExplainedKernel) -> Vec<KernelFindingKind> {
    findings::of(kernel, &device(), &[]).iter().map(|finding| finding.kind).collect()
}

#[test]
fn each_kernel_gets_its_planted_cause_and_no_other() {
    assert_eq!(states().count(), 36);
    for (planted, kernels) in states() {
        assert_eq!(format!("{:?}", kinds(&kernels[0])), format!("[{planted}]"), "{}", kernels[0].name);
    }
}

#[test]
fn a_unit_is_not_the_cause_where_starting_and_ending_take_longer() {
    let finding = |time_s: f64| {
        let brief = ExplainedKernel { time_s: Some(time_s), ..kernel("brief") };
        let l2 = ("lts__throughput.avg.pct_of_peak_sustained_elapsed", 51.0);
        finding_with(brief, &[l2, ("gpu__time_duration.sum", time_s * 1e9)])
    };
    assert!(finding(1.9e-6).starts_with("Too short: it takes 1.9 µs, and no unit is past 51%"));
    assert!(finding(4.5e-6).starts_with("Memory-bound: L2 is at 51%"));
}

#[test]
fn a_finding_has_its_evidence_and_its_cure() {
    for (name, words) in [
        ("tiled", "32-way bank conflicts in loads. L1 is at 94% of its peak and DRAM at 29%. Pad the tile's rows"),
        ("two_way", "2-way bank conflicts"),
        ("naive", "stores touch 32.0 sectors a request where 4.0 would"),
        ("many_registers", "213 registers a thread let a multiprocessor hold 12%"),
        ("divergent", "Only 5 of a warp's 32 threads"),
        ("wide_copy", "DRAM is at 88% of its peak and SM at 17%. Only moving fewer bytes"),
        ("padded", "or have each thread load more at once"),
    ] {
        let message = findings::of(&kernel(name), &device(), &[]).remove(0).message;
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn drams_share_is_that_of_the_bytes_in_the_kernels_real_time() {
    let peak = device().peak_bytes_per_second.unwrap() as f64;
    // Tracing slowed `much_shared`, so its counted time is the real one.
    for kernel in states().flat_map(|(_, kernels)| kernels).filter(|kernel| kernel.stretch > Some(1.0)) {
        let by_bytes = kernel.read().all_dram_bytes().unwrap() / kernel.each_s().unwrap() / peak;
        assert!((kernel.read().use_of(Unit::Dram).unwrap() - by_bytes).abs() < 0.01, "{}: {by_bytes}", kernel.name);
    }
    assert!(kernel("padded").stretch > Some(1.08) && kernel("much_shared").stretch == Some(1.0));
}

#[test]
fn advice_is_only_what_the_numbers_show() {
    let tensor = |percent| {
        finding_with(
            kernel("sm90_xmma"),
            &[
                ("sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", percent),
                ("l1tex__throughput.avg.pct_of_peak_sustained_elapsed", 30.0),
                ("lts__throughput.avg.pct_of_peak_sustained_elapsed", 30.0),
            ],
        )
    };
    assert!(tensor(80.0).contains("Only less arithmetic"));
    assert!(
        tensor(52.0).contains("Tensor is at 55%") && tensor(52.0).ends_with("other arithmetic."),
        "{}",
        tensor(52.0)
    );
    let waiting = tensor(30.0);
    assert!(waiting.contains("wait for a barrier 49% of the time. Use fewer barriers"), "{waiting}");
    assert!(waiting.contains("no unit is past 80%"), "SM is in its row: {waiting}");

    let atomics = |count| {
        finding_with(
            kernel("one_counter"),
            &[
                ("l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum", count),
                ("l1tex__t_requests_pipe_lsu_mem_global_op_red.sum", 0.0),
            ],
        )
    };
    assert!(atomics(1e6).contains("Atomics make") && !atomics(0.0).contains("tomics"), "{}", atomics(1e6));

    let spilling = |registers| finding_with(ExplainedKernel { registers: Some(registers), ..kernel("spills") }, &[]);
    assert!(spilling(64).contains("allow more registers") && !spilling(255).contains("allow more"));
}

#[test]
fn several_causes_come_with_the_most_costly_first() {
    let mut both = kernel("tiled");
    let scattered = kernel("naive").counters.into_iter().filter(|(name, _)| name.contains("global_op_st"));
    both.counters.extend(scattered);
    assert_eq!(kinds(&both), [BankConflicts, Uncoalesced]);
}

#[test]
fn without_counters_only_a_small_grid_is_found() {
    let bare = |kernel: &ExplainedKernel| ExplainedKernel { counters: BTreeMap::new(), ..kernel.clone() };
    let found = states().filter(|(_, kernels)| !kinds(&bare(&kernels[0])).is_empty());
    assert_eq!(Vec::from_iter(found.map(|(_, kernels)| kernels[0].name.clone())), ["few_blocks", "one_busy_block"]);
}

#[test]
fn a_chip_that_lacks_a_counter_gets_no_invented_waste() {
    let device = device();
    for (_, kernels) in states().filter(|(planted, _)| planted.ends_with("Bound")) {
        for lacking in kernels[0].counters.keys() {
            let mut kernel = kernels[0].clone();
            kernel.counters.remove(lacking);
            for found in findings::of(&kernel, &device, &[]) {
                let is_waste = [Uncoalesced, BankConflicts, LocalMemory].contains(&found.kind);
                assert!(!is_waste && !found.message.contains("NaN"), "{} without {lacking}: {found}", kernel.name);
            }
        }
    }
}

#[test]
fn with_a_graphs_counters_only_a_full_unit_or_a_small_grid_is_found_and_there_is_no_limit() {
    let in_a_graph = |name: &str| {
        let mut kernel = kernel(name);
        let lacks = ["lts__", "l1tex__throughput", "sm__throughput", "smsp__sass", "smsp__warp", "sm__ops"];
        kernel.counters.retain(|metric, _| !lacks.iter().any(|start| metric.starts_with(start)));
        kernel
    };
    let found = ["wide_copy", "sm90_xmma", "few_blocks", "tiled", "naive", "cached"].map(|it| kinds(&in_a_graph(it)));
    assert_eq!(found, [&[MemoryBound][..], &[ComputeBound], &[SmallGrid], &[], &[], &[]]);
    let cold = Times { median_s: 1e-3, ..Times::default() };
    let times = Measurement { cold, kernels: vec![in_a_graph("fp32")], ..Measurement::default() };
    assert!(limit::of(&times, &Workload::default(), &device()).is_none());
}

#[test]
fn operations_are_counted_by_their_kind() {
    let (fma, product) = (kernel("fp32"), kernel("sm90_xmma"));
    let [plain, tensor] = [&fma, &product].map(|kernel| kernel.read().main_operations().unwrap());
    assert_eq!((plain.kind, tensor.kind, tensor.count), (Arithmetic::Fp32, Arithmetic::Tensor, 2.0 * 2048f64.powi(3)));
    assert!((plain.count / (2.0 * 4.0 * 512.0 * f64::from(1 << 21)) - 1.0).abs() < 0.01);
    assert!((0.8..1.0).contains(&(plain.per_second / plain.peak_per_second)));
    assert_eq!(kernel("divergent").read().shown_use_of(Unit::Tensor), None);
}

#[test]
fn a_packed_instruction_counts_twice() {
    let mut packed = kernel("fp32");
    let plain = packed.read().main_operations().unwrap().count;
    packed.counters.insert("smsp__sass_thread_inst_executed_op_ffma2_pred_on.sum".into(), 1000.0);
    assert_eq!(packed.read().main_operations().unwrap().count, plain + 4000.0);
}

#[test]
fn the_limit_is_by_what_is_declared_and_otherwise_by_what_was_counted() {
    use limit::Basis::*;
    let of = |name: &str, bytes: Option<u64>, flops: Option<u64>, doubts: &[DoubtKind]| {
        let kernels = vec![kernel(name)];
        let cold = Times { median_s: kernels[0].time_s.unwrap(), ..Times::default() };
        let doubts = doubts.iter().map(|&kind| Doubt::of(kind)).collect();
        let times = Measurement { cold, kernels, doubts, ..Measurement::default() };
        let limit =
            limit::of(&times, &Workload { read_bytes: bytes, flops, ..Workload::default() }, &device()).unwrap();
        (limit.basis, (100.0 * limit.least_s / limit.taken_s).round())
    };
    let (matrices, product) = (1 << 27, 2 << 33);
    assert_eq!(of("naive", Some(matrices), None, &[]), (DeclaredBytes(matrices), 10.0));
    assert_eq!(of("padded", Some(matrices), None, &[DoubtKind::FitsInCache]), (Counted, 69.0));
    // The tensor cores were busy for 74.7 % of a pass that took 48.8 µs, and the kernel takes 45.7.
    assert_eq!(
        of("sm90_xmma", Some(3 << 24), Some(product), &[]),
        (DeclaredOperations(product, Arithmetic::Tensor), 80.0)
    );
    assert_eq!(of("sm90_xmma", None, None, &[]), (Counted, 80.0));
    assert_eq!(of("special", None, None, &[]), (Counted, 98.0));
    assert_eq!(of("triad", None, Some(product), &[]).0, Counted, "those operations are not this kernel's");
}

#[test]
fn declared_bytes_are_doubted_only_where_the_cache_cannot_explain_the_difference() {
    let is_doubted = |name: &str, mib: u64, cache| {
        let workload = Workload { read_bytes: Some(mib << 20), written_bytes: Some(mib << 20), ..Workload::default() };
        declared::check(&[kernel(name)], &workload, cache, &device()).is_some()
    };
    assert_eq!([128, 256, 1024].map(|mib| is_doubted("wide_copy", mib, Cache::Clean)), [true, false, true]);
    assert!(!is_doubted("fp32", 8, Cache::Clean), "its writes stay in the cache");
    assert_eq!([Cache::Clean, Cache::Warm].map(|cache| is_doubted("fp32", 40, cache)), [true, false]);
}

#[test]
fn what_changed_is_the_few_facts_that_differ_most() {
    let between = |old: &str, new: &str| differences::between(&[kernel(old)], &[kernel(new)]);
    assert!(between("tiled", "padded").unwrap().starts_with("bank conflicts 16 M → 0"));
    assert_eq!(between("naive", "tiled").unwrap().matches('→').count(), 3);

    let (_, several) = states().find(|(_, kernels)| kernels.len() > 1).unwrap();
    let mut heavier = several.clone();
    (heavier[1].registers, heavier[1].occupancy, heavier[1].time_s) = (Some(96), Some(1.0 / 3.0), Some(1.0));
    assert_eq!(differences::between(&several, &heavier).unwrap(), "in fp32, registers 16 → 96, occupancy 100 → 33%");
    assert_eq!(differences::between(&several, &[]), None);

    let mut longer = several.clone();
    (longer[2].launches, longer[2].time_s) = (Some(20), Some(1.0));
    let changed = differences::between(&several, &longer).unwrap();
    assert!(changed.starts_with("DRAM traffic ") && changed.contains("launches 4 → 22"), "the whole call's: {changed}");
}

#[test]
fn two_readings_of_one_kernel_do_not_differ() {
    let readings: Vec<_> = states().map(|it| it.1).filter(|kernels| kernels[0].name == "wide_copy").collect();
    assert_ne!(readings[0], readings[1]);
    assert_eq!(differences::between(&readings[0], &readings[1]), None);
}

/// Line 1 has the most samples, and each later one is the costliest of one kind of access.
fn sampled() -> Vec<SampledLine> {
    use MemoryAccess::*;
    let lines: [&[_]; 6] = [
        &[("wait", None, 100.0)],
        &[("long_scoreboard", Some(GlobalLoad), 400.0), ("selected", None, 401.0), ("lg_throttle", None, 9.0)],
        &[("drain", Some(GlobalStore), 30.0)],
        &[("short_scoreboard", Some(SharedLoad), 15.0), ("mio_throttle", None, 15.0), ("no_instructions", None, 20.0)],
        &[("long_scoreboard", Some(Local), 9.0)],
        &[("no_instructions", Some(Local), 1.0)],
    ];
    let waits = |&(reason, access, samples): &(&str, _, _)| Waits { reason: reason.into(), access, samples };
    let line = |(line, own): (u32, &[_])| SampledLine {
        file: "/src/k.cu".into(),
        line,
        text: None,
        waits: own.iter().map(waits).collect(),
    };
    (0..).zip(lines).map(line).collect()
}

#[test]
fn lines_come_by_their_shares_of_all_samples_with_their_main_stalls() {
    let lines = lines::costliest(&sampled());
    let found: Vec<_> = lines.iter().map(|it| (it.line, it.share, it.stall.as_deref().unwrap())).collect();
    let shared = "shared memory or special functions";
    assert_eq!(
        found,
        [(1, 0.81, "global memory"), (3, 0.05, shared), (2, 0.03, "stores to finish"), (4, 0.009, "local memory")]
    );
}

#[test]
fn a_finding_names_the_costliest_line_of_its_own_kind() {
    let mut ends = std::collections::BTreeSet::new();
    for kernel in states().flat_map(|(_, kernels)| kernels) {
        for (with, without) in findings::of(&kernel, &device(), &sampled()).iter().zip(&kernel.findings) {
            let is_of_stores = without.message.starts_with("Global memory: stores");
            let place = with.message.strip_prefix(&without.message).unwrap().rsplit(' ').next().unwrap();
            ends.insert(format!("{:?}{} {place}", with.kind, if is_of_stores { " stores" } else { "" }));
        }
    }
    let expected = "BankConflicts k.cu:3., ComputeBound k.cu:1., LatencyBound k.cu:1., LocalMemory k.cu:4., LowOccupancy , \
        MemoryBound k.cu:1., SmallGrid , TooShort , Uncoalesced k.cu:1., Uncoalesced stores k.cu:2.";
    assert_eq!(Vec::from_iter(ends).join(", "), expected);
}
