//! Every check can fail. Each test here breaks the test of the same name in one way after another, and
//! expects the failure that belongs to each.

use gpu_timing::{Host, OpenCl, Outcome, gpu_test};
use svm_tests::Fault::{self, Kernel, Step};
use svm_tests::checks::{self, Backing, Binding, Invalid, Wait};
use svm_tests::{Grain, Rig};

/// Each fault, with part of the message that it must give.
fn catches(gpu: &OpenCl, check: impl Fn(&Rig) -> Outcome, faults: &[(Fault, &str)]) -> Outcome {
    for &(fault, message) in faults {
        // SAFETY: no kernel in this file is changed so as to leave its memory.
        match check(&unsafe { Rig::broken(gpu, fault) }).map_err(|error| error.to_string()) {
            Err(error) if error.contains(message) => {}
            Err(error) => return Err(format!("{fault:?} should fail with \"{message}\", not with: {error}").into()),
            Ok(()) => return Err(format!("{fault:?} went unnoticed").into()),
        }
    }
    Ok(())
}

const WRONG_INDEX: Fault = Kernel("mix_in(in[i], i)", "mix_in(in[i ^ 1], i)");

const SHARING: &[(Fault, &str)] = &[
    (WRONG_INDEX, "round 0: 256 of"),
    // The last item writes past the end, and leaves its own word poisoned.
    (Kernel("out[i] = mix_in(in[i], i)", "out[i + (i == 255)] = mix_in(in[i], i)"), "round 0: 2 of"),
    (Step("second write"), "round 1"),
];

#[gpu_test(requires = [SvmFineGrainBuffer])]
fn fine_grained_buffer(gpu: &OpenCl) -> Outcome {
    catches(gpu, |rig| checks::both_directions(rig, Grain::Fine), SHARING)
}

#[gpu_test(requires = [SvmFineGrainSystem])]
fn fine_grained_system(gpu: &OpenCl) -> Outcome {
    catches(gpu, |rig| checks::both_directions(rig, Grain::System), SHARING)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn coarse_grained_buffer(gpu: &OpenCl) -> Outcome {
    catches(gpu, |rig| checks::both_directions(rig, Grain::Coarse), SHARING)
}

#[gpu_test(requires = [SvmFineGrainSystem])]
fn fine_grained_system_large_allocations(bench: &mut gpu_timing::Bench<OpenCl>) -> Outcome {
    const BYTES: u64 = 5 << 30;
    if Host.info().memory_bytes.is_some_and(|memory| memory <= BYTES) {
        return bench.skip("the host has no room for 5 GiB");
    }
    let faults = [
        // Only the words past 4 GiB show this.
        (Kernel("(base + offset)", "(base + (uint)offset)"), "26 of 128"),
        (Kernel("*spot = ~*spot + offset", "*spot = (uint)(~*spot + offset)"), "128 of 128"),
    ];
    let (gpu, bytes) = (bench.device(), BYTES.try_into()?);
    bench.run(|| catches(&gpu, |rig| checks::large_allocation(rig, bytes), &faults))
}

#[gpu_test(requires = [SvmFineGrainSystem])]
fn linked_list_search_using_fine_grained_system(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Kernel("node->key != keys[i]", "false"), "keys that are there: 9 of"),
        (Kernel("node->key != keys[i]", "node->key != keys[i] && node->next"), "keys that are not there"),
        (Kernel("node->visits += 1", "head->visits = 1"), "visited nodes"),
    ];
    catches(gpu, |rig| checks::list_search(rig, 10), &faults)
}

#[gpu_test(requires = [SvmFineGrainBuffer, SvmAtomics])]
fn platform_atomics(gpu: &OpenCl) -> Outcome {
    let plain_add = Kernel("SHARED_ADD(counter, 1u);", "*counter; *counter = seen + 1;");
    catches(gpu, checks::atomics, &[(plain_add, "adds were lost"), (Step("overlap"), "did not overlap")])
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn enqueue_operations(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("wait list"), "the copy did not wait"),
        (Step("copy"), "after a copy within SVM: 1 of"),
        (Step("fill"), "after a fill: 1 of"),
        (Step("upload"), "after a copy from the host"),
        (Step("download"), "a copy to the host"),
        (Step("free"), "the free did not wait"),
    ];
    catches(gpu, checks::operations, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn svm_arguments_are_recognized(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("rebinding"), "after Buffer:"),
        (Kernel("take(second, i, 2)", "take(first, i, 2)"), "at first: 64 of"),
        (Kernel("lanes[i % 8]", "lanes[i % 4]"), "at first: 32 of"),
        (Kernel("take(first, i, 1)", "take(first, i, 0)"), "left in SVM"),
    ];
    catches(gpu, |rig| checks::rebinding(rig, Binding::Buffer, Binding::Svm), &faults)?;
    let unwritten = (faults[3].0, "left in the buffers");
    catches(gpu, |rig| checks::rebinding(rig, Binding::Buffer, Binding::NullBuffer), &[faults[0], unwritten])
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn svm_commands_executed_in_order(gpu: &OpenCl) -> Outcome {
    catches(gpu, checks::order, &[(Step("map's order"), "is deadbeef"), (Step("kernels' order"), "what the map saw")])
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn identify_svm_buffers(gpu: &OpenCl) -> Outcome {
    let (missed, invented) = ((Step("look-up"), "is 0, not 1"), (Step("look-up"), "is 1, not 0"));
    catches(gpu, |rig| checks::identify(rig, Backing::Whole), &[missed, (Step("answer's size"), "no cl_bool")])?;
    catches(gpu, |rig| checks::identify(rig, Backing::Heap), &[invented])
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn allocation_flags(gpu: &OpenCl) -> Outcome {
    let faults = [(Step("allocation"), "was refused"), (Step("alignment"), "misaligned"), (WRONG_INDEX, "are wrong")];
    catches(gpu, checks::valid_flags, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn invalid_allocations_are_refused(gpu: &OpenCl) -> Outcome {
    catches(gpu, |rig| checks::invalid_request(rig, Invalid::NoBytes), &[(Step("validation"), "clSVMAlloc accepted")])
}

#[gpu_test(requires = [SvmFineGrainBuffer, SvmAtomics])]
fn byte_granularity(gpu: &OpenCl) -> Outcome {
    let faults = [
        // A store that is wider than its byte.
        (Kernel("bytes[own] += 1", "{ bytes[own] += 1; bytes[own + 1] = 0; }"), "the host's bytes"),
        (Kernel("bytes[own] += 1", "bytes[own] += own > 0"), "the device's bytes: 1 of"),
    ];
    catches(gpu, checks::neighbouring_bytes, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn pointers_at_every_offset(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("pointer's low bits"), "the bytes read"),
        (Kernel("*byte = ~*byte", "if (slot != 77) *byte = ~*byte"), "the bytes written: 1 of"),
    ];
    catches(gpu, checks::every_offset, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn linked_allocations_through_exec_info(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Kernel("node = next;", "node = 0;"), "allocation 0: 15 of"),
        (Kernel("node->next = previous", "node->next = place == 63 ? head : previous"), "allocation 3: 1 of"),
    ];
    catches(gpu, checks::list_across_allocations, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn fill_at_each_pattern_size(gpu: &OpenCl) -> Outcome {
    let faults = [(Step("wait list"), "did not wait"), (Step("fill"), ": 16 of"), (Step("pattern"), ": 296 of")];
    catches(gpu, |rig| checks::fill(rig, 16), &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn free_with_callback(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("wait list"), "did not wait"),
        (Step("callback"), "called 0 times"),
        (Step("pointer list"), "pointers were"),
    ];
    catches(gpu, checks::free_callback, &faults)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn migration(bench: &mut gpu_timing::Bench<OpenCl>) -> Outcome {
    let gpu = bench.device();
    if svm_tests::version(&gpu)?.starts_with("OpenCL 2.0") {
        return bench.skip("migration came with OpenCL 2.1");
    }
    bench.run(|| catches(&gpu, checks::migration, &[(Step("migration"), "after the moves: 1 of")]))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn overlapping_copy_is_refused(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("overlap test"), "not CL_MEM_COPY_OVERLAP"),
        (Step("refusal"), "after the refused copies"),
        (Step("copy"), "after the adjacent copies"),
    ];
    catches(gpu, checks::overlapping_copy, &faults)
}

#[gpu_test(requires = [DeviceEnqueue])]
fn every_child_runs_exactly_once(gpu: &OpenCl) -> Outcome {
    let faults = [
        // The last child is dropped, and then every child but the first is doubled.
        (Kernel("level + 1 < depth", "level + 2 < depth"), "is 0, not 1"),
        (Kernel("item == 0 &&", "item < 2 &&"), "is 2, not 1"),
        (Step("device queue"), "128 enqueues were refused"),
    ];
    catches(gpu, |rig| checks::children(rig, 4), &faults)
}

#[gpu_test(requires = [DeviceEnqueue], axes = (wait = [Wait::Kernel, Wait::WorkGroup]))]
fn wait_flags_order_parent_and_child(gpu: &OpenCl, wait: Wait) -> Outcome {
    // CLK_ENQUEUE_FLAGS_NO_WAIT would only allow the child to start at once. This makes it do so.
    let child = "enqueue_kernel(get_default_queue(), flags, ndrange_1D(1), ^{ copy_span(written, seen, i, count); })";
    let faults = [(Kernel(child, "copy_span(written, seen, i, count)"), "is deadbeef")];
    catches(gpu, |rig| checks::wait_flag(rig, wait), &faults)
}

#[gpu_test(requires = [DeviceEnqueue])]
fn device_events_order_children(gpu: &OpenCl) -> Outcome {
    let last = "enqueue_kernel(queue, now, one, 1, &marker, NULL, ^{ append(number, scratch, 3); })";
    catches(gpu, checks::events, &[(Kernel(last, "append(number, scratch, 3)"), "is 1312, not 1123")])
}

#[gpu_test(requires = [DeviceEnqueue])]
fn complete_includes_children_and_end_does_not(gpu: &OpenCl) -> Outcome {
    let faults = [
        (Step("END"), "COMPLETE is 0 ns after END"),
        (Step("COMPLETE"), "COMPLETE is 0 ns after END"),
        (Kernel("dawdle(count, rounds)", "dawdle(count, rounds / 2)"), "the child had done 1000000 of"),
        (Kernel("capture_event_profiling_info(", "if (!rounds) capture_event_profiling_info("), "captured no time"),
    ];
    catches(gpu, checks::complete_and_end, &faults)
}

#[gpu_test(requires = [DeviceEnqueue])]
fn refused_enqueue_is_seen(gpu: &OpenCl) -> Outcome {
    let faults =
        [(Kernel("atomic_inc(refused)", "return"), "saw 0 of its 128"), (Step("missing queue"), "had no queue")];
    catches(gpu, checks::refusal, &faults)
}

#[gpu_test]
fn every_test_has_faults_here(_: &Host) -> Outcome {
    let names = |program: &std::path::Path| -> Outcome<std::collections::BTreeSet<String>> {
        let listed = String::from_utf8(std::process::Command::new(program).arg("--list").output()?.stdout)?;
        Ok(listed.lines().filter_map(|line| Some(line.split_once("/opencl")?.0.rsplit(' ').next()?.into())).collect())
    };
    // A bundle for another machine has the program beside this one.
    let (own, built) = (std::env::current_exe()?, env!("CARGO_BIN_EXE_svm-tests"));
    let tests = names(&Some(own.with_file_name("svm-tests")).filter(|path| path.exists()).unwrap_or(built.into()))?;
    assert!(tests.contains("platform_atomics"), "{tests:?}");
    assert_eq!(tests, names(&own)?);
    Ok(())
}

gpu_timing::main!();
