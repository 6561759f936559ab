"""Times the suite's WGSL shaders in five processes, against CUPTI's times for the same work in CUDA, on one NVIDIA GPU.

usage: wgpu_shaders.py BENCHMARKS_BINARY, built with `--features wgpu`. It exits with 1 if a target is missed.
"""

import json
import statistics
import subprocess
import sys

WORK = ["-b", "copy", "-a", "bytes[pow2]=[16,20,24,27]", "-b", "fma", "-a", "T=F32"]
WORK += ["-b", "stream", "-a", "T=F32", "-a", "kernel=Triad"]
PROCESSES = 5
ERROR_US, ERROR_SHARE, SPREAD_US, SPREAD_SHARE, TRIAD_SHARE = 0.5, 0.03, 0.3, 0.01, 0.9


def cold_us(*flags: str) -> dict[str, float]:
    command = [sys.argv[1], "--json", "stdout", "--no-batch", *flags, *WORK]
    results = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {
        f"{benchmark['name']} {state['name'].split(' ', 1)[1]}": float(summary["data"][0]["value"]) * 1e6
        for benchmark in results["benchmarks"]
        for state in benchmark["states"]
        for summary in state["summaries"]
        if summary["tag"] == "nv/cold/time/gpu/median"
    }


def main() -> None:
    truths, runs = cold_us("--devices", "cuda", "--timer", "cupti"), [cold_us("--devices", "wgpu") for _ in range(PROCESSES)]
    print("| Work, in µs | CUDA by CUPTI | wgpu | Difference | Range of five processes |")
    missed = []
    for name, truth in truths.items():
        times = [run[name] for run in runs]
        ours, spread = statistics.median(times), max(times) - min(times)
        print(f"| {name} | {truth:.2f} | {ours:.2f} | {ours - truth:+.2f} ({ours / truth - 1:+.1%}) | {spread:.2f} |")
        if truth / ours < TRIAD_SHARE if "Triad" in name else abs(ours - truth) > max(ERROR_US, ERROR_SHARE * truth):
            missed.append(f"the time of {name}")
        if spread > max(SPREAD_US, SPREAD_SHARE * ours):
            missed.append(f"the range of {name}")
    if missed:
        sys.exit(f"missed: {'; '.join(missed)}")
    print("all targets met")


if __name__ == "__main__":
    main()
