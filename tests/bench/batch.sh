#!/usr/bin/env bash
# Times folders: 10,000 small captures beside `cat`, and large ones on two cores beside one. Needs 2 GB in TMPDIR.
# Usage: batch.sh ROCESCOPE
set -euo pipefail
program=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
rounds=${ROUNDS:-5}
# shellcheck source=tests/bench/race.sh
source "$(dirname "$0")/race.sh"

row() { awk -v name="$1" -v text="$2" "BEGIN { printf \"%-36s %8.0f %5d   %.2f %s\n\", name, $ours * 1e3, $peak, $3, text }"; }
printf '%-36s %8s %5s\n' input ms MB

mkdir "$scratch/small"
samples=("$(dirname "$0")"/../../captures/*.pcap)
for index in "${!samples[@]}"; do
  mapfile -t copies < <(seq -f "$scratch/small/node%05g.pcap" "$index" ${#samples[@]} 9999)
  tee "${copies[@]}" <"${samples[index]}" >/dev/null
done
printf '%s\n' "$scratch"/small/* >"$scratch/names"
"$program" analyze --format json --output "$scratch/report" "$scratch/small"
grep -q '"captures":10000,"unread":0' "$scratch/report"
for format in text json csv junit html; do
  race "$program analyze --format $format $scratch/small" "xargs -a $scratch/names cat"
  row "10,000 small captures, as $format" "times as long as cat" "$ours / $theirs"
done

mkdir "$scratch/large"
for node in {1..12}; do
  cat >"$scratch/scenario.yaml" <<END
hosts: [{name: node$node}, {tap: false}]
seed: $RANDOM
snap_length: 128
log: errors
connections: {count: 256, psn_step: 7919, window: 64, work: {op: write, length: 16KiB, count: $((150 + RANDOM % 100))}}
faults: {action: drop, rate: 0.0001}
END
  "$program" simulate "$scratch/scenario.yaml" --output "$scratch/large" >/dev/null
done
# The first two cores that this process may use.
read -r one two < <(awk '/^Cpus_allowed_list/ { split($2, core, /[-,]/); print core[1], ($2 ~ /^[0-9]+-/ ? core[1] + 1 : core[2]) }' /proc/self/status)
race "taskset -c $one,$two $program analyze $scratch/large" "taskset -c $one $program analyze $scratch/large"
row "12 large captures, on two cores" "times the speed of one core" "$theirs / $ours"
