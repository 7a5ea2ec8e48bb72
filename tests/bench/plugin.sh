#!/usr/bin/env bash
# What the plugin adds to tshark's elapsed time, processor time and peak memory: the median of ROUNDS pairs of runs.
# The plugin must be built and not installed. Without a CAPTURE, it makes several of 1 M packets.
# Usage: [MODES='-n;-n -2'] [ROUNDS=5] plugin.sh BIN_FOLDER [CAPTURE]
set -euo pipefail
bin=$1
# shellcheck source=tests/bench/load.sh
source "$(dirname "$0")/load.sh"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cp -r "$bin/plugins" "$scratch/with"
mkdir "$scratch/without"
chmod -R a+rX "$scratch"
# As root, Wireshark ignores WIRESHARK_PLUGIN_DIR.
unprivileged=()
[ "$(id -u)" -ne 0 ] || unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
shark() { printf '%q ' exec "${unprivileged[@]}" env HOME="$scratch" WIRESHARK_PLUGIN_DIR="$scratch/$1" tshark "${@:2}"; }

lists_plugin() { grep -q '^rocescope' <<<"$(bash -c "$(shark "$1" -G plugins)")"; }
lists_plugin with || { echo "tshark does not load the plugin" >&2 && exit 2; }
! lists_plugin without || { echo "tshark loads an installed plugin" >&2 && exit 2; }

# measure NAME CAPTURE
measure() {
  packets=$(capinfos -Trc "$2" | cut -f2)
  # With one file, whoever reads second would find it in the processor's cache.
  install -m 644 "$2" "$scratch/with.pcap"
  install -m 644 "$2" "$scratch/without.pcap"
  IFS=';' read -ra modes <<<"${MODES:--n;-n -2;-n -q -z expert}"
  for mode in "${modes[@]}"; do
    read -ra options <<<"$mode"
    for _ in $(seq "${ROUNDS:-5}"); do
      "$bin/take_turns" "$(shark without "${options[@]}" -r "$scratch/without.pcap")" \
        "$(shark with "${options[@]}" -r "$scratch/with.pcap")"
    done | awk -v packets="$packets" '{ print 100 * ($4 / $1 - 1), $1, 100 * ($5 / $2 - 1), 1024 * ($6 - $3) / packets }' |
      sort -g | awk -v name="$1" -v mode="$mode" '
      { line[NR] = $0; extra[NR] = $1 }
      END { if (NR == 0) exit 2
            split(line[int((NR + 1) / 2)], median)
            printf "%-28s tshark %-16s %5.2f s; with the plugin %+5.1f%% (%+.0f to %+.0f), processor %+3.0f%%, %+.0f bytes a packet\n",
                   name, mode, median[2], median[1], extra[1], extra[NR], median[3], median[4] }'
  done
}

# simulated NAME ARGUMENTS_OF_simulate_load...
simulated() {
  simulate_load "${@:2}"
  measure "$1" "$scratch/requester.pcap"
}

if [ $# -gt 1 ]; then
  measure "$(basename "$2")" "$2"
  exit
fi
simulated "1,024 QPs, WRITEs" 1024 write 16KiB 58 128
simulated "64 QPs, READs, whole packets" 64 read 16KiB 920 2048
simulated "1,024 QPs, one-packet SENDs" 1024 send 512 490 128
"$bin/bench_tool" tcp "$scratch/tcp.pcap" 1000000
measure "TCP and UDP" "$scratch/tcp.pcap"
