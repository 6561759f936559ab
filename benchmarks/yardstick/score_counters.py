"""Compares the counters in a result file with Nsight Compute's CSV. With no arguments, it prints the metrics' names."""

import csv
import json
import sys
from pathlib import Path

OF_PEAK = "throughput.avg.pct_of_peak_sustained_elapsed"
# Each metric's heading, and the value below which it is too small for a ratio to mean anything.
METRICS = {
    "smsp__inst_executed.sum": ("Instructions", 0.0),
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": ("Sectors loaded", 0.0),
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": ("Bank conflicts", 1e6),
    "dram__bytes_read.sum": ("Bytes read", 1e6),
    f"dram__{OF_PEAK}": ("DRAM", 5.0),
    f"lts__{OF_PEAK}": ("L2", 5.0),
    f"l1tex__{OF_PEAK}": ("L1", 5.0),
    f"sm__{OF_PEAK}": ("SM", 5.0),
}


def main() -> int:
    if len(sys.argv) == 1:
        print(",".join(METRICS))
        return 0
    run, table = (Path(path).read_text() for path in sys.argv[1:])
    states = (state for benchmark in json.loads(run)["benchmarks"] for state in benchmark["states"])
    ours = {kernel["name"]: kernel["counters"] for state in states for kernel in state["gpu_timing"]["kernels"]}
    rows = csv.DictReader(line for line in table.splitlines() if line.startswith('"'))
    theirs = {(row["Kernel Name"], row["Metric Name"]): float(row["Metric Value"].replace(",", "")) for row in rows}
    print("| Kernel |", " | ".join(heading for heading, _ in METRICS.values()), "|\n" + "|---" * (len(METRICS) + 1) + "|")
    worst = 0.0
    for name, counters in ours.items():
        cells = []
        for metric, (_, least) in METRICS.items():
            pair = counters[metric], theirs[name, metric]
            error = pair[0] / pair[1] - 1 if max(pair) > least else None
            worst = max(worst, abs(error or 0))
            cells.append("" if error is None else f"{100 * error:+.1f} %")
        print(f"| `{name}` |", " | ".join(cells), "|")
    print(f"\nThe largest difference is {100 * worst:.1f} %.")
    return 0 if worst <= 0.05 else 1


if __name__ == "__main__":
    sys.exit(main())
