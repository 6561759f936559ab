//! Where a runtime is known to depart from the specification. Each entry fails the run once it is untrue.

use gpu_timing::known_deviation;

const POCL_3_1: &str = "Portable Computing Language 3.1";

known_deviation! {
    test = "identify_svm_buffers",
    driver = POCL_3_1,
    fails_with = "backing=Interior: CL_MEM_USES_SVM_POINTER is 0",
    reason = "PoCL 3.1 recognises only the start of an SVM allocation, not a pointer into it",
}

known_deviation! {
    test = "overlapping_copy_is_refused",
    driver = "Portable Computing Language 7.1",
    fails_with = "crashed (signal: 11",
    reason = "PoCL 7.1 crashes on an overlapping copy, where it should refuse it",
}

const NVIDIA_580: &str = "NVIDIA CUDA 580";
const NULL_IS_IGNORED: &str = "NVIDIA's clSetKernelArgSVMPointer accepts a null pointer but does not set it, so the \
                               launch is refused, or silently uses the SVM pointer that was set before";
const SVM_STICKS: &str = "NVIDIA refuses to launch with a cl_mem, null or not, in an argument that has been SVM";

known_deviation! {
    test = "svm_arguments_are_recognized",
    driver = NVIDIA_580,
    fails_with = "CL_INVALID_KERNEL_ARGS, with NullSvm",
    reason = NULL_IS_IGNORED,
}

known_deviation! {
    test = "svm_arguments_are_recognized",
    driver = NVIDIA_580,
    fails_with = "what the kernel read with NullSvm after Svm",
    reason = NULL_IS_IGNORED,
}

known_deviation! {
    test = "svm_arguments_are_recognized",
    driver = NVIDIA_580,
    fails_with = "CL_INVALID_KERNEL_ARGS, with Buffer after Svm",
    reason = SVM_STICKS,
}

known_deviation! {
    test = "svm_arguments_are_recognized",
    driver = NVIDIA_580,
    fails_with = "CL_INVALID_KERNEL_ARGS, with NullBuffer after Svm",
    reason = SVM_STICKS,
}
