#!/usr/bin/env bash
# Confirms from the machine code that each chain is as long as claimed, and says whether it stays in one register.
# Usage: check-sass.sh GPUPROBE [ARCHITECTURE]. It needs cuobjdump and nvdisasm, and no GPU.
set -euo pipefail
program=${1:?name the gpuprobe program}
if ! command -v cuobjdump > /dev/null; then
  echo "cuobjdump is not on the PATH; a full CUDA toolkit has it" >&2
  exit 2
fi

cuobjdump --dump-sass ${2:+--gpu-architecture "$2"} "$program" | awk '
  function finish() {
    if (!claimed) return
    right = found == claimed && dependent == claimed - 1 && loops == 1
    printf "%-7s %-5s %7d %6d %10d %10d %12d  %s\n", architecture, wanted, claimed, found, dependent + 1, registers,
           in_loop - found, right ? "ok" : "WRONG"
    chains++
    wrong += !right
    claimed = 0
  }
  BEGIN { print "arch    step  claimed  found  dependent  registers  rest of loop" }
  /code for sm_/ { finish(); architecture = $NF }
  /Function :/ {
    finish()
    if (!match($0, /chainILb[01]ELj[0-9]+/)) next
    wanted = substr($0, RSTART + 8, 1) == "1" ? "FFMA" : "FADD"
    claimed = substr($0, RSTART + 12, RLENGTH - 12) + 0
    found = dependent = registers = loops = in_loop = count = 0
    split("", written); split("", place)
  }
  claimed && $1 ~ /^\/\*[0-9a-f]+\*\/$/ {
    address = $1
    gsub(/[\/*]/, "", address); sub(/^0+/, "", address)
    place["0x" address] = ++count
    sub(/;.*/, ""); gsub(/,|\.reuse/, " ")
    if ($2 == wanted) {
      if (!found++) first = count
      last = count
      for (field = 4; field <= NF; field++) if (found > 1 && $field == previous) { dependent++; break }
      previous = $3
      if (!written[$3]++) registers++
    }
    # A branch back over the whole chain closes its loop.
    if (/ BRA/ && found == claimed && ($NF in place) && place[$NF] <= first && count > last) {
      loops++
      in_loop = count - place[$NF] + 1
    }
  }
  END {
    finish()
    if (!chains) print "no chain was found" > "/dev/stderr"
    exit !chains || wrong
  }'
