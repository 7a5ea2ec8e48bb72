#!/usr/bin/env bash
# What `arbitration` costs beside `analyze`, on 10 million packets of 1,024 QPs and on a tenth of that.
# Usage: arbitration.sh ROCESCOPE
set -euo pipefail
program=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
rounds=${ROUNDS:-5}
# shellcheck source=tests/bench/race.sh
source "$(dirname "$0")/race.sh"

# measure NAME FILE BASELINE
measure() {
  race "$program arbitration $2" "$program analyze $3"
  awk "BEGIN { printf \"%-24s %8.0f %5d %20.2f\n\", \"$1\", $ours * 1e3, $peak, $ours / $theirs }"
}
printf '%-24s %8s %5s %20s\n' input ms MB 'arbitration/analyze'

for messages in 58 575; do
  cat >"$scratch/scenario.yaml" <<END
hosts: [{}, {tap: false}]
snap_length: 96
log: errors
connections: {count: 1024, psn_step: 7919, window: 64, work: {op: write, length: 16KiB, count: $messages}}
END
  packets=$("$program" simulate "$scratch/scenario.yaml" --output "$scratch" | awk '$1 == "requester" { print $2 }')
  "$program" arbitration --format json --output "$scratch/report" "$scratch/requester.pcap"
  grep -q '"round_robin":"supported"' "$scratch/report"
  measure "$packets packets" "$scratch/requester.pcap" "$scratch/requester.pcap"
done
samples=$(dirname "$0")/../../captures
measure "a small capture" "$samples/healthy-mixed.pcap" "$samples/healthy-mixed.pcap"
measure "the recorded trace" "$samples/warps-h200.csv" "$samples/healthy-mixed.pcap"
