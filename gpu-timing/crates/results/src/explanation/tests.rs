//! From the counters that an H200 gave for kernels with one planted cause each.

use std::sync::LazyLock;

use base::{Cache, DeviceInfo};
use serde_json::Value;

use super::KernelFindingKind::*;
use super::*;
use crate::Workload;

static RECORDED: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../../tests/explained/causes.json")).unwrap());

fn device() -> DeviceInfo {
    DeviceInfo::deserialize(&RECORDED["meta"]["gpu_timing"]["devices"][0]).unwrap()
}

/// Each state's planted cause, and its kernels.
fn states() -> impl Iterator<Item = (&'static str, Vec<ExplainedKernel>)> {
    let list = |value: &'static Value| value.as_array().unwrap();
    list(&RECORDED["benchmarks"]).iter().flat_map(move |benchmark| list(&benchmark["states"])).map(move |state| {
        let planted = list(&state["summaries"]).iter().find(|summary| summary["name"] == "Planted").unwrap();
        (planted["data"][0]["value"].as_str().unwrap(), Vec::deserialize(&state["gpu_timing"]["kernels"]).unwrap())
    })
}

fn kernel(name: &str) -> ExplainedKernel {
    states().flat_map(|(_, kernels)| kernels).find(|kernel| kernel.name.contains(name)).unwrap()
}

fn kinds(kernel: &ExplainedKernel) -> Vec<KernelFindingKind> {
    findings::of(kernel, &device()).iter().map(|finding| finding.kind).collect()
}

#[test]
fn each_kernel_gets_its_planted_cause_and_no_other() {
    assert_eq!(states().count(), 36);
    for (planted, kernels) in states() {
        assert_eq!(format!("{:?}", kinds(&kernels[0])), format!("[{planted}]"), "{}", kernels[0].name);
    }
}

#[test]
fn a_finding_has_its_evidence_and_its_cure() {
    for (name, words) in [
        ("tiled", "32-way bank conflicts in loads. L1 is at 92% of its peak and DRAM at 28%. Pad the tile's rows"),
        ("two_way", "2-way bank conflicts"),
        ("naive", "stores touch 32.0 sectors a request where 4.0 would"),
        ("many_registers", "213 registers a thread let a multiprocessor hold 12%"),
        ("divergent", "Only 5 of a warp's 32 threads"),
        ("wide_copy", "DRAM is at 86% of its peak and SM at 16%. Only moving fewer bytes"),
        ("padded", "or have each thread load more at once"),
    ] {
        let message = findings::of(&kernel(name), &device()).remove(0).message;
        assert!(message.contains(words), "{message}");
    }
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
            for found in findings::of(&kernel, &device) {
                let is_waste = [Uncoalesced, BankConflicts, LocalMemory].contains(&found.kind);
                assert!(!is_waste && !found.message.contains("NaN"), "{} without {lacking}: {found}", kernel.name);
            }
        }
    }
}

#[test]
fn operations_are_counted_by_their_kind() {
    let (fma, product) = (kernel("fp32"), kernel("sm90_xmma"));
    let [plain, tensor] = [&fma, &product].map(|kernel| kernel.read().main_operations().unwrap());
    assert_eq!((plain.kind, tensor.kind, tensor.count), ("FP32", "Tensor", 2.0 * 2048f64.powi(3)));
    assert!((plain.count / (2.0 * 4.0 * 512.0 * f64::from(1 << 21)) - 1.0).abs() < 0.01);
    assert!((0.8..1.0).contains(&(plain.per_second / plain.peak_per_second)));
    assert_eq!(kernel("divergent").read().shown_use_of(crate::counters::Unit::Tensor), None);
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
}

#[test]
fn two_readings_of_one_kernel_do_not_differ() {
    let readings: Vec<_> = states().map(|it| it.1).filter(|kernels| kernels[0].name == "wide_copy").collect();
    assert_ne!(readings[0], readings[1]);
    assert_eq!(differences::between(&readings[0], &readings[1]), None);
}
