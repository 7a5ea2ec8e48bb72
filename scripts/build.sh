#!/usr/bin/env bash
# Configures and builds one CMake preset, talking only on standard error. Usage: build.sh PRESET [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."
preset=$1
shift

exec </dev/null >&2
[ -f "build/$preset/build.ninja" ] || cmake --preset "$preset" --log-level=WARNING >/dev/null
# Each compiler can take most of a gigabyte.
jobs=$(awk -v cores="$(nproc)" '/^MemTotal/ { fit = int($2 / 1000000) + 1; print (fit < cores ? fit : cores) }' /proc/meminfo)
ninja -C "build/$preset" -j "$jobs" "$@" | { grep --line-buffered -v -e '^ninja: ' -e 'Re-checking globbed' || true; }
