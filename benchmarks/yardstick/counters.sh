#!/usr/bin/env bash
# Reads the same kernels' counters by `--explain` and by Nsight Compute, and compares them. It fails if a count, the bytes
# read or a percentage of a peak differs by more than 5 %. Needs a CUDA GPU, permission to read its counters, and ncu.
# usage: counters.sh CAUSES_BINARY
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) program=$1 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

kernels=wide_copy,triad,tree_sum,fp32,fp64,stride_16,eight_way,indexed_array,much_shared
chosen=(--devices cuda --quiet -b planted -a "kernel=$kernels" -b transpose)
"$program" --explain --json "$work/ours.json" "${chosen[@]}"
# Nsight Compute would start each kernel with an empty cache, in which nothing needs evicting. This way it has our flush.
ncu --clock-control none --cache-control none --replay-mode application --profile-from-start off --print-units base \
    --csv --log-file "$work/ncu.csv" --metrics "$(python3 "$here/score_counters.py")" "$program" --profile "${chosen[@]}"
python3 "$here/score_counters.py" "$work/ours.json" "$work/ncu.csv"
