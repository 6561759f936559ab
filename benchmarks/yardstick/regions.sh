#!/usr/bin/env bash
# Traces one program's regions twice, by gpu-timing and by region_reference.cpp, and compares each region's own launches
# and their time. It fails if a count differs, or a region's time by more than 1 %. Needs a CUDA GPU and nvcc.
# usage: regions.sh REGION_COSTS_BINARY
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd) program=$1 work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

nvcc -O1 -std=c++17 -shared -Xcompiler -fPIC -cudart none "$here/region_reference.cpp" -lcupti -o "$work/reference.so"
GPU_TIMING_TIMER=cupti GPU_TIMING_JSON=$work/ours.json "$program" mixed
GPU_TIMING=off CUDA_INJECTION64_PATH=$work/reference.so NVTX_INJECTION64_PATH=$work/reference.so "$program" mixed |
    grep -P '\t' >"$work/reference.tsv"
python3 "$here/score_regions.py" "$work/ours.json" "$work/reference.tsv"
