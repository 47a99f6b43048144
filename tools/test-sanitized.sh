#!/usr/bin/env bash
# Runs the kernels' tests under AddressSanitizer and UBSan, with GCC on Linux. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
export MILLRACE_KERNELS=$PWD/.cache/sanitized-kernels
export CXXFLAGS='-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'
node packages/tensor/dist/native/build.js all

# Node is not built with the sanitizer, so its runtime must be loaded first, and Node's own leaks are not ours.
# The runtime looks for the C++ library at its start, to follow exceptions.
LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  exec node node_modules/vitest/vitest.mjs run --project unit packages/tensor/src/{ops,backends/cpu} "$@"
