#!/usr/bin/env bash
# Installs conda-forge's newest Node, for the install tests. Prints the path to put in MILLRACE_NEWEST_NODE.
# Needs micromamba.
set -euo pipefail
prefix="${XDG_CACHE_HOME:-$HOME/.cache}/millrace/node"
[ -x "$prefix/bin/node" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge nodejs >&2
echo "$prefix/bin/node"
