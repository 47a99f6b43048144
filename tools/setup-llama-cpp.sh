#!/usr/bin/env bash
# Installs llama.cpp from conda-forge, which runs our GGUF files in the interop tests. Prints the folder to put in
# MILLRACE_LLAMA_CPP. Needs micromamba.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/millrace/llama.cpp"
[ -x "$prefix/bin/llama-cli" ] ||
  micromamba create -y -q -p "$prefix" --override-channels -c conda-forge 'llama.cpp=*=cpu*' >&2
echo "$prefix/bin"
