#!/usr/bin/env bash
# Prints the path of nvcc 13.0: the one on PATH if it is that release, or else conda-forge's, which needs micromamba.
set -euo pipefail
if [[ $(nvcc --version 2> /dev/null) == *'release 13.0,'* ]]; then
  command -v nvcc
  exit
fi
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/millrace/nvcc"
mkdir -p "$(dirname "$prefix")"
exec 9> "$prefix.lock"
flock 9
[ -x "$prefix/bin/nvcc" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge \
  cuda-version=13.0 cuda-nvcc-tools=13.0.88 cuda-nvcc-dev_linux-64=13.0.88 cuda-cudart-dev_linux-64=13.0 >&2
echo "$prefix/bin/nvcc"
