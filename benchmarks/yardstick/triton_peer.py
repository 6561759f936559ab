"""The yardstick kernels under Triton's do_bench, with its default settings. Prints JSON."""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cupy
import numpy
from triton.testing import do_bench

module = cupy.RawModule(code=Path(__file__).with_name("kernels.cu").read_text())
spin, copy = module.get_function("spin"), module.get_function("copy")


def measure(name: str, launch: Callable[[], None]) -> dict[str, object]:
    start = time.perf_counter()
    median_ms = do_bench(launch, return_mode="median")
    return {"state": name, "median_us": median_ms * 1e3, "wall_s": time.perf_counter() - start}


measure("warm-up", lambda: spin((1,), (1,), (numpy.uint64(1000),)))
rows = []
for ns in (1_000, 10_000, 100_000, 1_000_000):
    rows.append(measure(f"spin {ns}", partial(spin, (1,), (1,), (numpy.uint64(ns),))))
for power in (16, 20, 24, 28):
    source = cupy.full(1 << power, 0x5A, cupy.uint8)
    target = cupy.empty_like(source)
    n = (1 << power) // 16
    arguments = (source, target, numpy.uint64(n))
    rows.append(measure(f"copy {1 << power}", partial(copy, ((n + 255) // 256,), (256,), arguments)))
print(json.dumps(rows))
