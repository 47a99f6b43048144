#!/usr/bin/env bash
# Installs conda-forge's ptxas 12.0, which refuses PTX that a CUDA 12.0 driver would. Prints its path. Needs micromamba.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/millrace/old-ptxas"
[ -x "$prefix/bin/ptxas" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge cuda-nvcc-tools=12.0 >&2
echo "$prefix/bin/ptxas"
