"""Scores `triton.autotune` with our `do_bench` and with its own: its time, and how near its pick is to the best.

It exits with 1 if gpu-timing misses a target.
"""

import itertools
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import torch
import triton

import gpu_timing as gt
from torch_reference import profiled_us
from triton_kernels import product

TILES = itertools.product((32, 64, 128), (32, 64, 128), (32, 64), (4, 8))
CONFIGS = [triton.Config({"ROWS": r, "COLUMNS": c, "DEPTH": d}, num_warps=w, num_stages=3) for r, c, d, w in TILES]
SIDES, RUNS = (384, 2048), 10
TARGET_US, TARGET_SHARE, GOOD_RUNS, TIME_SHARE = 0.1, 0.03, 9, 0.25


def grid(meta: dict[str, int]) -> tuple[int, int]:
    return meta["n"] // meta["ROWS"], meta["n"] // meta["COLUMNS"]


def tune(arguments: list[Any], do_bench: Callable[..., Any] | None) -> tuple[int, float]:
    """The position of the pick, and the seconds that measuring took."""
    tuned = triton.autotune(CONFIGS, key=["n"], do_bench=do_bench)(product)
    tuned[grid](*arguments)
    return CONFIGS.index(tuned.best_config), tuned.bench_time


def inputs(n: int) -> list[Any]:
    return [*(torch.randn(n, n, dtype=torch.float16, device="cuda") for _ in range(3)), n]


def compile_one(position: int) -> None:
    product.warmup(*inputs(SIDES[0]), grid=(1,), **CONFIGS[position].all_kwargs())


def main() -> None:
    # Everything is compiled and loaded first, so that only measuring is timed.
    with ProcessPoolExecutor(9, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(compile_one, range(len(CONFIGS))))
    shapes = [inputs(n) for n in SIDES]
    calls = [[partial(product[grid], *shape, **config.all_kwargs()) for config in CONFIGS] for shape in shapes]
    for call in itertools.chain(*calls):
        call()

    print(torch.cuda.get_device_name())
    is_met = True
    for n, shape, own_calls in zip(SIDES, shapes, calls, strict=True):
        (usual_pick, usual_s), ours = tune(shape, None), [tune(shape, gt.do_bench) for _ in range(RUNS)]
        truths_us = profiled_us(own_calls)
        best_us, times_s = min(truths_us), [time_s for _, time_s in ours]
        good = sum(truths_us[pick] - best_us <= max(TARGET_US, TARGET_SHARE * best_us) for pick, _ in ours)
        print(f"n = {n}: the best three take", *(f"{time_us:.2f}" for time_us in sorted(truths_us)[:3]), "µs")
        print(f"  Triton: {usual_s:.2f} s, and its pick takes {truths_us[usual_pick]:.2f} µs")
        print(
            f"  gpu-timing: {statistics.median(times_s):.2f} s, at most {max(times_s):.2f}. {good} of {RUNS} are near:"
        )
        print("   ", *(f"{truths_us[pick]:.2f}" for pick, _ in ours))
        is_met &= good >= GOOD_RUNS and max(times_s) <= TIME_SHARE * usual_s
    if not is_met:
        sys.exit("a target was missed")
    print("all targets met")


if __name__ == "__main__":
    main()
