#!/usr/bin/env bash
# tshark's CPU time and peak memory on one capture, without and with the plugin: the median of ROUNDS pairs of runs.
# The plugin must be built and not installed. Needs GNU time (Debian's `time`).
# Usage: [MODES='-n;-n -2'] plugin.sh BUILD_FOLDER CAPTURE [ROUNDS]
set -euo pipefail
capture=$2
rounds=${3:-7}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp -r "$1/bin/plugins" "$scratch/with"
mkdir "$scratch/without"
chmod -R a+rX "$scratch"
# As root, Wireshark ignores WIRESHARK_PLUGIN_DIR.
unprivileged=()
[ "$(id -u)" -ne 0 ] || unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
shark() { /usr/bin/time -f "$1 %U %S %M" "${unprivileged[@]}" env HOME="$scratch" WIRESHARK_PLUGIN_DIR="$scratch/$1" tshark "${@:2}"; }

grep -q '^rocescope' <<<"$(shark with -G plugins 2>&1)" || { echo "tshark does not load the plugin" >&2; exit 2; }
packets=$(capinfos -Trc "$capture" | cut -f2)
IFS=';' read -ra modes <<<"${MODES:--n;-n -2;-n -q -z expert}"
for mode in "${modes[@]}"; do
  read -ra options <<<"$mode"
  for _ in $(seq "$rounds"); do
    for side in without with; do shark $side "${options[@]}" -r "$capture" >/dev/null; done
  done 2>&1 | awk -v packets="$packets" '
    $1 == "without" { cpu = $2 + $3; memory = $4 }
    $1 == "with" { print 100 * (($2 + $3) / cpu - 1), cpu, 1024 * ($4 - memory) / packets }' | sort -g | awk -v mode="$mode" '
    { line[NR] = $0; extra[NR] = $1 }
    END { split(line[int((NR + 1) / 2)], median)
          printf "tshark %-18s %6.2f s without; with it %+5.1f%% (%+.0f to %+.0f), %+.0f bytes a packet\n", mode, median[2],
                 median[1], extra[1], extra[NR], median[3] }'
done
