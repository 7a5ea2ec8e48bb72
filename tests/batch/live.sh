#!/usr/bin/env bash
# Usage: live.sh PROGRAM SCRATCH pipe|hangup|nohup|interface|backlog CAPTURE
# Feeds the capture to a running analysis, waits until that tells of a failure, and only then interrupts it.
# "interface" and "backlog" need a network namespace of their own.
set -euo pipefail
program=$1 log=$2/log capture=$4
signal=INT
: >"$log"
trap 'jobs -pr | xargs -r kill; cat "$log" >&2' EXIT

await() {
  for _ in {1..600}; do
    if grep -q "$1" "$log"; then return; fi
    sleep 0.1
  done
  return 1
}

if [ "$3" != interface ] && [ "$3" != backlog ]; then
  if [ "$3" = nohup ]; then trap '' HUP; fi
  mkfifo "$2/pipe"
  launcher=(env)
  if [ "$3" = hangup ]; then launcher+=(--default-signal=HUP) signal=HUP; fi
  "${launcher[@]}" "$program" analyze - <"$2/pipe" 2>"$log" &
  exec 3>"$2/pipe"
  if [ "$3" = nohup ]; then
    sleep 0.5
    kill -HUP $!
    sleep 0.5
  fi
  cat "$capture" >&3
else
  ip link add name near mtu 9000 type veth peer name far mtu 9000
  ip link set dev near up
  ip link set dev far up
  if "$program" analyze --interface far --filter 'udp prot' >/dev/null; then exit 1; fi
  "$program" analyze --interface far --filter 'udp port 4791' 2>"$log" &
  await listening
  if [ "$3" = backlog ]; then
    # It stands still from just after the signal until the wait for late packets is over.
    kill -STOP $!
    tcpreplay --quiet --topspeed --loop 1000 --intf1 near "$capture" >&2
    kill -INT $!
    kill -CONT $!
    sleep 0.005
    kill -STOP $! && sleep 0.5 && kill -CONT $!
    wait $!
    exit
  fi
  tcpreplay --quiet --intf1 near "$capture" >&2
fi
await FAILED
kill "-$signal" $!
wait $!
