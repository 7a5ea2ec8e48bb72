# shellcheck shell=bash disable=SC2154  # The caller sets `bin` and `scratch`.

# simulate_load QPS OPERATION LENGTH MESSAGES SNAP_LENGTH: writes $scratch/requester.pcap, with a little loss.
simulate_load() {
  cat >"$scratch/scenario.yaml" <<END
hosts: [{}, {tap: false}]
seed: $RANDOM
snap_length: $5
log: errors
connections: {count: $1, psn_step: 7919, window: 64, work: {op: $2, length: $3, count: $4}}
faults: {action: drop, rate: 0.0001}
END
  "$bin/rocescope" simulate "$scratch/scenario.yaml" --output "$scratch" >/dev/null
}
