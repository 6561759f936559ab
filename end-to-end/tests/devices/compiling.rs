//! Compiles CUDA C++, and runs what comes out.

use gpu_timing::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
use gpu_timing::{Cuda, Outcome, gpu_test};

const KERNELS: &str = r#"
__device__ int kept;
template <class T, int N> __global__ void sized(int *out) { *out = sizeof(T) * N; }
namespace my { __global__ void keep(int *out) { kept = 5; } }
extern "C" __global__ void recall(int *out) { *out = kept; }
static __global__ void local(int *out) { *out = VALUE; }
"#;
const OPTIONS: &str = "-DVALUE=7";

const LIBRARIES: &str = r#"
#include <cooperative_groups.h>
#include <cuda/std/array>
#include <cub/block/block_reduce.cuh>
template <int THREADS> __global__ void sum(int *out) {
    using Reduce = cub::BlockReduce<int, THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    cuda::std::array<int, 1> rank{int(cooperative_groups::this_thread_block().thread_rank())};
    int total = Reduce(storage).Sum(rank[0]);
    if (rank[0] == 0) *out = total;
}"#;

/// What one block of 32 threads writes.
fn output(gpu: &Cuda, kernel: &CudaFunction) -> Outcome<i32> {
    let mut out = gpu.stream().alloc_zeros::<i32>(1)?;
    let shape = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: each kernel here takes one pointer, and writes one word.
    unsafe { gpu.stream().launch_builder(kernel).arg(&mut out).launch(shape) }?;
    Ok(gpu.stream().clone_dtoh(&out)?[0])
}

#[gpu_test(axes = (options = [OPTIONS, "-DVALUE=7 -arch=compute_75"]))]
fn kernels_load_by_their_cpp_names(gpu: &Cuda, options: &str) -> Outcome {
    // `recall` sees what `my::keep` wrote only if they share a module.
    for (name, value) in [("sized<char, 3>", 3), ("sized<double, 2>", 16), ("local", 7), ("my::keep", 0), ("recall", 5)]
    {
        assert_eq!(output(gpu, &gpu.compile_kernel_with(KERNELS, name, options)?)?, value, "{name}");
    }
    Ok(())
}

#[gpu_test]
fn cooperative_groups_libcudacxx_and_cub_compile(gpu: &Cuda) -> Outcome {
    assert_eq!(output(gpu, &gpu.compile_kernel(LIBRARIES, "sum<32>")?)?, (0..32).sum::<i32>());
    Ok(())
}

#[gpu_test(axes = (name = ["keep", "sized", "size<char, 3>", "kept"]))]
fn a_wrong_name_lists_the_right_ones(gpu: &Cuda, name: &str) {
    let message = gpu.compile_kernel_with(KERNELS, name, OPTIONS).unwrap_err().to_string();
    assert!(message.contains("`local`, `my::keep`, `recall`, `sized<...>`"), "{message}");
}

#[gpu_test]
fn a_broken_source_is_not_blamed_on_the_name(gpu: &Cuda) {
    let message = gpu.compile_kernel(KERNELS, "sized<char, 3>").unwrap_err().to_string();
    assert!(message.starts_with("the kernel did not compile") && message.contains("VALUE"), "{message}");
}

/// The next test runs this one, and reads its stderr.
#[gpu_test]
fn noisy(gpu: &Cuda) -> Outcome {
    let source = "__device__ void f() { int never_used; } template <int N> __global__ void k(int *out) { *out = N; }";
    for n in [1, 2, 1] {
        assert_eq!(output(gpu, &gpu.compile_kernel_with(source, &format!("k<{n}>"), "--ptxas-options=-v")?)?, n);
    }
    Ok(())
}

#[gpu_test]
fn warnings_and_what_ptxas_says_are_printed_once(gpu: &Cuda) -> Outcome {
    // The second run would find its code in the driver's cache.
    for _ in 0..2 {
        let mut this = end_to_end::command(&std::env::current_exe()?.to_string_lossy());
        let stderr =
            end_to_end::run(this.args(["--test", &format!("compiling::noisy/cuda{}", gpu.ordinal()), "--exact"]), 0)
                .stderr;
        assert_eq!(
            [stderr.matches("\"never_used\"").count(), stderr.matches(" registers").count()],
            [1, 2],
            "{stderr}"
        );
    }
    Ok(())
}
