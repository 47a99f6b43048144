#!/usr/bin/env bash
# Builds the stand-in CUDA driver for this processor, unless it is up to date. Prints the path to put in
# MILLRACE_CUDA_DRIVER. Needs a C++17 compiler and make, and takes cuda.h from the nvcc that setup-nvcc.sh finds.
set -euo pipefail
tools=$(cd "$(dirname "$0")" && pwd)
nvcc=$("$tools/setup-nvcc.sh")
build=$(dirname "$tools")/.cache/cuda-stand-in
mkdir -p "$build"
flock "$build/lock" make -s -j "$(nproc)" -C "$build" -f "$tools/cuda-stand-in/Makefile" NVCC="$nvcc" >&2
echo "$build/libcuda.so.1"
