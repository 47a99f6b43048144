#!/usr/bin/env bash
# Runs the kernels' tests under AddressSanitizer and UBSan, with GCC on Linux. Arguments go to vitest.
set -euo pipefail
cd "$(dirname "$0")/.."
sanitize='-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all'

# Node is not built with the sanitizer, so its runtime must be loaded first, and Node's own leaks are not ours.
# The runtime looks for the C++ library at its start, to follow exceptions.
run_tests() {
  LD_PRELOAD="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
    node node_modules/vitest/vitest.mjs run --project unit "$@"
}

export MILLRACE_KERNELS=$PWD/.cache/sanitized-kernels CXXFLAGS=$sanitize
node packages/tensor/dist/native/build.js all
run_tests packages/tensor/src/{ops,stock,backends/cpu} "$@"

# The packed layouts of AVX-512, on any processor.
export MILLRACE_KERNELS=$PWD/.cache/sanitized-kernels-16-lanes CXXFLAGS="$sanitize -DMILLRACE_LANES=16 -Wno-psabi"
node packages/tensor/dist/native/build.js baseline
# A JSON report gets a name for each run, which would else overwrite the one before.
run_tests packages/tensor/src/ops/operations.test.ts -t GRU "${@/%.json/.gru.json}"
run_tests packages/tensor/src/ops/{bf16,dense}.test.ts "${@/%.json/.products.json}"
