//! Tests of shared virtual memory and device enqueue. A run ends with a table of tests by devices.

mod deviations;

use gpu_timing::{Bench, OpenCl, Outcome, gpu_test};
use svm_tests::checks::{self, Backing, Binding, Invalid, Wait};
use svm_tests::{Grain, Rig};

// After AMD's OCLSVM.

#[gpu_test(requires = [SvmFineGrainBuffer])]
fn fine_grained_buffer(gpu: &OpenCl) -> Outcome {
    checks::both_directions(&Rig::sound(gpu), Grain::Fine)
}

#[gpu_test(requires = [SvmFineGrainSystem])]
fn fine_grained_system(gpu: &OpenCl) -> Outcome {
    checks::both_directions(&Rig::sound(gpu), Grain::System)
}

#[gpu_test(requires = [SvmFineGrainSystem], axes = (gib = [1, 3, 5]))]
fn fine_grained_system_large_allocations(bench: &mut Bench<OpenCl>, gib: u64) -> Outcome {
    let gpu = bench.device();
    match usize::try_from(gib << 30) {
        Ok(bytes) if gpu_timing::Host.info().memory_bytes.is_none_or(|memory| memory > gib << 30) => {
            bench.run(|| checks::large_allocation(&Rig::sound(&gpu), bytes))
        }
        _ => bench.skip(format!("the host has no room for {gib} GiB")),
    }
}

#[gpu_test(requires = [SvmFineGrainSystem], axes = (nodes = [1, 10, 1000]))]
fn linked_list_search_using_fine_grained_system(gpu: &OpenCl, nodes: usize) -> Outcome {
    checks::list_search(&Rig::sound(gpu), nodes)
}

#[gpu_test(requires = [SvmFineGrainBuffer, SvmAtomics])]
fn platform_atomics(gpu: &OpenCl) -> Outcome {
    checks::atomics(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn enqueue_operations(gpu: &OpenCl) -> Outcome {
    checks::operations(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer], axes = (before = Binding::ALL, after = Binding::ALL))]
fn svm_arguments_are_recognized(gpu: &OpenCl, before: Binding, after: Binding) -> Outcome {
    checks::rebinding(&Rig::sound(gpu), before, after)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn svm_commands_executed_in_order(gpu: &OpenCl) -> Outcome {
    checks::order(&Rig::sound(gpu))
}

#[gpu_test(
    requires = [SvmCoarseGrainBuffer],
    axes = (backing = [Backing::Whole, Backing::Interior, Backing::Heap, Backing::Own]),
)]
fn identify_svm_buffers(gpu: &OpenCl, backing: Backing) -> Outcome {
    checks::identify(&Rig::sound(gpu), backing)
}

// The further topics of the Khronos conformance suite.

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn coarse_grained_buffer(gpu: &OpenCl) -> Outcome {
    checks::both_directions(&Rig::sound(gpu), Grain::Coarse)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn allocation_flags(gpu: &OpenCl) -> Outcome {
    checks::valid_flags(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer], axes = (request = Invalid::ALL))]
fn invalid_allocations_are_refused(gpu: &OpenCl, request: Invalid) -> Outcome {
    checks::invalid_request(&Rig::sound(gpu), request)
}

#[gpu_test(requires = [SvmFineGrainBuffer, SvmAtomics])]
fn byte_granularity(gpu: &OpenCl) -> Outcome {
    checks::neighbouring_bytes(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn pointers_at_every_offset(gpu: &OpenCl) -> Outcome {
    checks::every_offset(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn linked_allocations_through_exec_info(gpu: &OpenCl) -> Outcome {
    checks::list_across_allocations(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer], axes = (pattern_bytes = pow2(0..=7)))]
fn fill_at_each_pattern_size(gpu: &OpenCl, pattern_bytes: usize) -> Outcome {
    checks::fill(&Rig::sound(gpu), pattern_bytes)
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn free_with_callback(gpu: &OpenCl) -> Outcome {
    checks::free_callback(&Rig::sound(gpu))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn migration(bench: &mut Bench<OpenCl>) -> Outcome {
    let gpu = bench.device();
    if svm_tests::version(&gpu)?.starts_with("OpenCL 2.0") {
        return bench.skip("migration came with OpenCL 2.1");
    }
    bench.run(|| checks::migration(&Rig::sound(&gpu)))
}

#[gpu_test(requires = [SvmCoarseGrainBuffer])]
fn overlapping_copy_is_refused(gpu: &OpenCl) -> Outcome {
    checks::overlapping_copy(&Rig::sound(gpu))
}

// Device enqueue.

#[gpu_test(requires = [DeviceEnqueue], axes = (depth = [1, 2, 4, 8]))]
fn every_child_runs_exactly_once(gpu: &OpenCl, depth: usize) -> Outcome {
    checks::children(&Rig::sound(gpu), depth)
}

#[gpu_test(requires = [DeviceEnqueue], axes = (wait = [Wait::Kernel, Wait::WorkGroup]))]
fn wait_flags_order_parent_and_child(gpu: &OpenCl, wait: Wait) -> Outcome {
    checks::wait_flag(&Rig::sound(gpu), wait)
}

#[gpu_test(requires = [DeviceEnqueue])]
fn device_events_order_children(gpu: &OpenCl) -> Outcome {
    checks::events(&Rig::sound(gpu))
}

#[gpu_test(requires = [DeviceEnqueue])]
fn complete_includes_children_and_end_does_not(gpu: &OpenCl) -> Outcome {
    checks::complete_and_end(&Rig::sound(gpu))
}

#[gpu_test(requires = [DeviceEnqueue])]
fn refused_enqueue_is_seen(gpu: &OpenCl) -> Outcome {
    checks::refusal(&Rig::sound(gpu))
}

gpu_timing::main!(matrix);
