//! The ignored tests need real compilers, and no GPU. `.ci/nvrtc` installs those and runs them.

use super::*;
use crate::cuda::toolkit::Prefixes;

const LIBRARIES: &str = r#"
#include <cooperative_groups.h>
#include <cuda_fp16.h>
#include <cuda/std/array>
#include <cub/block/block_reduce.cuh>
__global__ void sum(int *out) {
    using Reduce = cub::BlockReduce<int, 32>;
    __shared__ Reduce::TempStorage storage;
    cuda::std::array<int, 1> rank{int(cooperative_groups::this_thread_block().thread_rank())};
    *out = Reduce(storage).Sum(rank[0]);
}"#;

const KERNELS: &str = r#"
template <int N> __global__ void tile(int *out) { *out = N; }
namespace my { __global__ void nested(int *out) { int unused; } }
namespace { __global__ void hidden() {} }
static __global__ void local() {}
extern "C" __global__ void plain() {}"#;

#[test]
#[ignore = "needs NVRTC"]
fn installed_alone_it_compiles_cudas_libraries() {
    let compiled = Compiler::find(90, 13, &Prefixes::installed()).unwrap().compile(LIBRARIES, &[], 90, None).unwrap();
    assert!(compiled.image.starts_with(b"\x7fELF") && compiled.kernels.iter().any(|kernel| kernel.name == "sum"));
    assert_eq!(compiled.log, "");
}

#[test]
#[ignore = "needs NVRTC"]
fn of_cuda_12_and_13_the_one_that_suits_is_chosen() {
    let both = Prefixes::installed();
    for (architecture, driver_major, major, headers) in
        [(90, 13, 13, "cu13"), (70, 13, 12, "cuda_runtime"), (90, 12, 12, "cuda_runtime")]
    {
        let compiler = Compiler::find(architecture, driver_major, &both).unwrap();
        assert_eq!(compiler.version.0, major);
        assert!(compiler.headers.unwrap().prefix.ends_with(headers));
    }
    let too_old = Compiler::find(30, 13, &both).err().unwrap().to_string();
    assert!(too_old.contains("cannot compile for sm_30, since it starts at sm_75"), "{too_old}");
    let future = Compiler::find(990, 13, &both).unwrap().compile(KERNELS, &[], 990, None).unwrap();
    assert!(String::from_utf8_lossy(&future.image).contains(".target sm_1"));
}

#[test]
#[ignore = "needs NVRTC"]
fn installed_alone_it_names_kernels_and_keeps_the_log() {
    let compiler = Compiler::find(90, 13, &Prefixes::installed()).unwrap();
    let compiled = compiler.compile(KERNELS, &["--ptxas-options=-v".into()], 90, Some("tile<2 + 2>")).unwrap();
    assert_eq!(compiled.asked_for.unwrap(), "_Z4tileILi4EEvPi");
    assert_eq!(choices(&compiled.kernels, ""), "it has `hidden`, `local`, `my::nested`, `plain`, `tile<...>`");
    assert!(compiled.log.contains("\"unused\"") && compiled.log.contains("registers"), "{}", compiled.log);
    let wrong = compiler.compile(KERNELS, &[], 90, Some("tiles<4>")).err().unwrap().to_string();
    assert!(wrong.contains("tiles"), "{wrong}");
}

#[test]
fn the_options_own_architecture_is_read() {
    let read = |options: &str| architecture_in(&options.split(' ').map(String::from).collect::<Vec<_>>());
    assert_eq!(["-arch=sm_90a", "-DN=1 --gpu-architecture compute_90"].map(read), [Some(Some(90)); 2]);
    assert_eq!(["-DN=1", "-arch=native"].map(read), [None, Some(None)]);
}
