"""Compares a traced profile with the lines that region_reference.cpp printed for the same program."""

import json
import sys
from pathlib import Path

# This row has the program's set-up, whose few pageable copies vary from run to run.
OUTSIDE = "(outside any region)"


def main() -> int:
    profile, lines = (Path(path).read_text() for path in sys.argv[1:])
    ours = {
        "/".join(row["path"]): [sum(kernel[key] for kernel in row["kernels"]) for key in ("launches", "total_ns")]
        for row in json.loads(profile)["regions"]
    }
    reference = {path: [int(count), int(ns)] for path, count, ns in (line.split("\t") for line in lines.splitlines())}
    agrees = ours.keys() == reference.keys()
    print("| Region | Launches | Reference | Busy, ms | Reference | Difference |\n|---|---|---|---|---|---|")
    for path, (true_count, true_ns) in reference.items():
        count, ns = ours.get(path, [0, 0])
        error = ns / true_ns - 1
        agrees &= count == true_count and (abs(error) <= 0.01 or path == OUTSIDE)
        print(f"| `{path}` | {count} | {true_count} | {ns / 1e6:.3f} | {true_ns / 1e6:.3f} | {100 * error:+.2f} % |")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
