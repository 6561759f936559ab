"""Times single-kernel calls of PyTorch, Triton and CuPy with gpu-timing, Triton and nvbench, against torch.profiler.

It needs the `gpu-timing` and `cuda-bench` wheels. It exits with 1 if gpu-timing misses its target on a call.
"""

import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cupy
import torch
from triton.testing import do_bench

import gpu_timing as gt
import triton_kernels
from torch_reference import profiled_us

TARGET_US, TARGET_SHARE = 0.3, 0.015


def tensor(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def triton_add(n: int) -> Callable[[], object]:
    return partial(triton_kernels.add[(n // 1024,)], tensor(n), tensor(n), tensor(n), n, BLOCK=1024)


def triton_product(n: int) -> Callable[[], object]:
    a, b, c = (tensor(n, n, dtype=torch.float16) for _ in range(3))
    return partial(triton_kernels.product[(n // 64, n // 64)], a, b, c, n, ROWS=64, COLUMNS=64, DEPTH=64)


def array(n: int) -> cupy.ndarray:
    return cupy.asarray(tensor(n).abs())


CALLS: dict[str, Callable[[], object]] = {
    "PyTorch add, 1,024": partial(torch.add, tensor(1024), tensor(1024)),
    "PyTorch add, 4 million": partial(torch.add, tensor(1 << 22), tensor(1 << 22)),
    "PyTorch add, 268 million": partial(torch.add, tensor(1 << 28), tensor(1 << 28)),
    "PyTorch GELU, 17 million": partial(torch.nn.functional.gelu, tensor(1 << 24)),
    "PyTorch softmax, 1,024²": partial(torch.softmax, tensor(1024, 1024), -1),
    "PyTorch layer norm, 4,096²": partial(torch.nn.functional.layer_norm, tensor(4096, 4096), (4096,)),
    "PyTorch row sums, 4,096²": partial(torch.sum, tensor(4096, 4096), -1),
    "PyTorch fp16 product, 1,024²": partial(torch.mm, *(tensor(1024, 1024, dtype=torch.float16) for _ in range(2))),
    "Triton add, 1,024": triton_add(1024),
    "Triton add, 4 million": triton_add(1 << 22),
    "Triton add, 67 million": triton_add(1 << 26),
    "Triton fp16 product, 1,024²": triton_product(1024),
    "CuPy add, 1,024": partial(cupy.add, array(1024), array(1024)),
    "CuPy square root, 1 million": partial(cupy.sqrt, array(1 << 20)),
    "CuPy exponential, 17 million": partial(cupy.exp, array(1 << 24)),
    "CuPy exponential, 268 million": partial(cupy.exp, array(1 << 28)),
}


def run_nvbench(results: str) -> None:
    import cuda.bench

    def benchmark(state: Any) -> None:
        call, stream = CALLS[list(CALLS)[state.get_int64("call")]], state.get_stream().addressof()
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)), cupy.cuda.Stream.from_external(state.get_stream()):
            call()
            state.exec(lambda _: call(), batched=False)

    cuda.bench.register(benchmark).add_int64_axis("call", list(range(len(CALLS))))
    cuda.bench.run_all_benchmarks(["nvbench", "--stopping-criterion", "entropy", "--timeout", "1", "--json", results])


def nvbench_us() -> list[float]:
    """nvbench has a process of its own."""
    with TemporaryDirectory() as folder:
        results = Path(folder, "nvbench.json")
        subprocess.run([sys.executable, __file__, results], check=True, stdout=subprocess.DEVNULL)
        states = json.loads(results.read_text())["benchmarks"][0]["states"]
    medians = [it for state in states for it in state["summaries"] if it["tag"] == "nv/cold/time/gpu/median"]
    return [float(median["data"][0]["value"]) * 1e6 for median in medians]


def main() -> None:
    warnings.simplefilter("ignore", gt.TimingWarning)
    ours = [gt.measure(call) for call in CALLS.values()]
    tritons = [do_bench(call, return_mode="median") * 1e3 for call in CALLS.values()]
    rows = zip(CALLS, profiled_us(list(CALLS.values())), ours, tritons, nvbench_us(), strict=True)
    print(f"{torch.cuda.get_device_name()}, in µs\n\n| Call | torch.profiler | gpu-timing | `do_bench` | nvbench |")
    missed = []
    for name, truth, times, triton, nvbench in rows:
        own = times.cold.quoted_s * 1e6
        print(f"| {name} | {truth:.2f} | {own:.2f} | {triton:.2f} | {nvbench:.2f} |", *(it.kind for it in times.doubts))
        if abs(own - truth) > max(TARGET_US, TARGET_SHARE * truth):
            missed.append(name)
    if missed:
        sys.exit(f"missed: {'; '.join(missed)}")
    print("all targets met")


if __name__ == "__main__":
    run_nvbench(sys.argv[1]) if len(sys.argv) > 1 else main()
