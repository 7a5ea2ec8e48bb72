#!/usr/bin/env bash
# Builds everything and runs every benchmark. docs/performance.md describes the figures.
set -euo pipefail
cd "$(dirname "$0")/../.."
scripts/install-packages.sh cli gui plugin test bench
scripts/build.sh test
bin=build/test/bin
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

tests/bench/analyze.sh $bin
tests/bench/replay.sh $bin/rocescope
tests/bench/logs.sh $bin/rocescope
tests/bench/batch.sh $bin/rocescope
tests/bench/arbitration.sh $bin/rocescope
tests/bench/plugin.sh $bin

cat >"$scratch/scenario.yaml" <<END
hosts: [{}, {tap: false}]
seed: $RANDOM
snap_length: 128
log: errors
connections: {count: 1024, psn_step: 7919, window: 64, work: {op: write, length: 16KiB, count: 575}}
faults: {action: drop, rate: 0.0001}
END
$bin/rocescope simulate "$scratch/scenario.yaml" --output "$scratch" >/dev/null
$bin/gui_bench "$scratch/requester.pcap"
