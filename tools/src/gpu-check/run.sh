#!/bin/sh
# run [--device NAME]... [--minutes N]   checks Millrace on this host's GPUs, and prints step times beside PyTorch's.
# run millrace ARGS...                   runs the packed millrace command.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

tar -xf "$here/node.tar" --no-same-owner -C "$work"
# The host's own libraries come first, since they match its driver.
known=$(/sbin/ldconfig -p 2> /dev/null || true)
for library in "$work"/spare/*; do
  case $known in *"${library##*/} "*) rm -f "$library" ;; esac
done
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/spare"
# Some containers mount NVIDIA's driver where the Vulkan and EGL loaders do not look.
if [ -d /usr/local/nvidia/share ]; then
  export XDG_DATA_DIRS="${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:/usr/local/nvidia/share"
  export __EGL_VENDOR_LIBRARY_DIRS="${__EGL_VENDOR_LIBRARY_DIRS:-/usr/local/nvidia/share/glvnd/egl_vendor.d:/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d}"
fi

if ! "$work/node" --version > /dev/null; then
  echo "Error: the packed Node does not start. Pack on a machine with this host's architecture, or set TMPDIR to a folder where programs may run." >&2
  exit 2
fi
"$work/node" -e 'process.stdin.pipe(zlib.createBrotliDecompress()).pipe(process.stdout)' \
  < "$here/millrace.tar.br" | tar -x --no-same-owner -C "$work"

if [ "${1:-}" = millrace ]; then
  shift
  "$work/node" "$work/bin/millrace.js" "$@"
else
  "$work/node" "$work/tools/dist/gpu-check/host.js" "$@"
fi
