#!/usr/bin/env bash
# How fast logs are read: 1 GB with an error in every thousand lines, and 1 GB of nothing but errors.
# Usage: logs.sh ROCESCOPE
set -euo pipefail
examples=$(grep -v -e '^[=#]' -e '^$' "$(dirname "$0")/../logs/shapes.txt")
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

chatter=$(for step in $(seq 25000); do
  echo "node-a:4100:4150 [2] NCCL INFO Channel 0$((step % 8))/0 : 3[3] -> 11[3] [send] via NET/IB/1/GDRDMA"
  echo "node-a:4100:4150 [2] transport/net.cc:$step NCCL TRACE local rank 3 remote rank 11 comm 0x7f0000002000 connected"
  echo "[rank3]: 2026-01-05 10:00:00,123 INFO step $step | loss 1.2345 | lr 3.0e-4 | tokens/s 12345.6 | error rate 0.01"
done)
TIMEFORMAT='%R %U %S'
for kind in ordinary errors; do
  if [ $kind = ordinary ]; then block=$chatter$'\n'$examples; else block=$examples; fi
  for ((size = 0; size < 10 ** 9; size += ${#block} + 1)); do echo "$block"; done \
    >"$scratch/log"
  { time "$1" explain --log "$scratch/log" >/dev/null; } 2>&1 |
    awk -v kind=$kind -v size="$(wc -c <"$scratch/log")" \
      '{ printf "%-9s %5.0f MB/s, %5.0f MB a CPU second\n", kind, size / 1e6 / $1, size / 1e6 / ($2 + $3) }'
done
