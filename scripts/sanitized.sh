#!/usr/bin/env bash
# Runs a command, and fails if any process below it makes a sanitizer report, whatever becomes of that one's status.
# Usage: sanitized.sh COMMAND...
set -euo pipefail
reports=$(mktemp -d)
trap 'rm -r "$reports"' EXIT
chmod 1777 "$reports" # Some tests run tshark as nobody.

options=log_path=$reports/report:external_symbolizer_path=/usr/bin/llvm-symbolizer-16
export ASAN_OPTIONS=$options:handle_abort=1:${ASAN_OPTIONS:-}
export UBSAN_OPTIONS=$options:print_stacktrace=1:${UBSAN_OPTIONS:-}
export TSAN_OPTIONS=$options:halt_on_error=1:atexit_sleep_ms=0:${TSAN_OPTIONS:-}

# Clang 16's sanitizers crash at random where vm.mmap_rnd_bits is above 28.
if setarch -R true; then
  set -- setarch -R "$@"
else
  echo "Addresses stay random, so the sanitizers need vm.mmap_rnd_bits of at most 28." >&2
fi

status=0
"$@" || status=$?
for report in "$reports"/*; do
  [ -e "$report" ] || continue
  cat "$report" >&2
  status=1
done
exit $status
