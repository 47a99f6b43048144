#!/usr/bin/env bash
# Installs conda-forge's CUTLASS headers, against which the CUDA stand-in's tensor cores are tested. Prints the folder
# to include. Needs micromamba.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/millrace/cutlass"
[ -d "$prefix/include/cute" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge cutlass=4.3.5 >&2
echo "$prefix/include"
