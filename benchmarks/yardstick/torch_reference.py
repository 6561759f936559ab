"""The reference for Python's calls: a kernel's median duration by torch.profiler, after a clean flush of L2."""

import statistics
import time
from collections.abc import Callable, Sequence

import cupy
import torch

FLUSH = """
extern "C" __global__ void flush_by_reading(const uint4 *lines, unsigned *sink) {
    uint4 line = lines[blockIdx.x * (size_t)blockDim.x + threadIdx.x];
    if (line.x == 1 && line.y == 2 && line.z == 3 && line.w == 4) *sink = 1;
}"""
SAMPLES = 48
# With a rest this many times as long as each call, heavy work stays under the card's power limit.
REST = 4


def profiled_us(calls: Sequence[Callable[[], object]]) -> list[float]:
    """Each call must launch one kernel."""
    lines = cupy.ones(2 * torch.cuda.get_device_properties().L2_cache_size, cupy.uint8)
    flush, sink = cupy.RawKernel(FLUSH, "flush_by_reading"), cupy.zeros(1, cupy.uint32)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for call in calls:
            for _ in range(SAMPLES // 4):
                began = time.perf_counter()
                for _ in range(4):
                    flush((lines.size // 16 // 256,), (256,), (lines, sink))
                    call()
                torch.cuda.synchronize()
                time.sleep(REST * (time.perf_counter() - began))
    events = [it for it in profile.events() if it.device_type.name == "CUDA" and it.name != "flush_by_reading"]
    if len(events) != SAMPLES * len(calls):
        raise SystemExit(f"a call is not one kernel: {sorted({event.name for event in events})}")
    times_us = [event.device_time for event in sorted(events, key=lambda event: event.time_range.start)]
    return [statistics.median(times_us[at : at + SAMPLES]) for at in range(0, len(times_us), SAMPLES)]
