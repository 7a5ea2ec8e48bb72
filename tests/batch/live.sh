#!/usr/bin/env bash
# Usage: live.sh PROGRAM SCRATCH pipe|interface CAPTURE
# Feeds the capture to a running analysis, waits until that tells of a failure, and only then interrupts it.
# "interface" needs a network namespace of its own.
set -euo pipefail
program=$1 log=$2/log capture=$4
touch "$log"
trap 'jobs -pr | xargs -r kill; cat "$log" >&2' EXIT

await() {
  for _ in {1..600}; do
    if grep -q "$1" "$log"; then return; fi
    sleep 0.1
  done
  return 1
}

if [ "$3" = pipe ]; then
  mkfifo "$2/pipe"
  "$program" analyze - <"$2/pipe" 2>"$log" &
  exec 3>"$2/pipe"
  cat "$capture" >&3
else
  ip link add name near mtu 9000 type veth peer name far mtu 9000
  ip link set dev near up
  ip link set dev far up
  if "$program" analyze --interface far --filter 'udp prot' >/dev/null; then exit 1; fi
  "$program" analyze --interface far --filter 'udp port 4791' 2>"$log" &
  await listening
  tcpreplay --quiet --intf1 near "$capture" >&2
fi
await FAILED
kill -INT $!
wait $!
