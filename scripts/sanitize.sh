#!/usr/bin/env bash
# Builds and runs the tests under sanitizers. Usage: sanitize.sh asan|tsan [ARGUMENTS OF ctest]
set -euo pipefail
cd "$(dirname "$0")/.."
preset=${1:-}
case $preset in
  asan) targets=(all) faults=(overflow undefined) ;;
  tsan) targets=(canary batch_tests) faults=(race) ;;
  *) echo "Usage: $0 asan|tsan [ARGUMENTS OF ctest]" >&2 && exit 2 ;;
esac
scripts/install-packages.sh cli gui plugin test sanitize
scripts/build.sh "$preset" "${targets[@]}"

# The canary runs as a child whose status and output are lost, which is the worst that a test can do.
canary() { scripts/sanitized.sh sh -c '"$@" >/dev/null 2>&1 || true' sh "build/$preset/bin/canary" "$1"; }

if [ "$preset" = asan ]; then
  if canary none 2>/dev/null; then
    faults+=(leak)
  else
    echo "Leaks are not checked: LeakSanitizer needs ptrace, and does not run here." >&2
    export ASAN_OPTIONS=detect_leaks=0
  fi
fi
canary none
for fault in "${faults[@]}"; do
  if canary "$fault" 2>/dev/null; then echo "The sanitizers missed a deliberate fault: $fault" >&2 && exit 1; fi
done
echo "The sanitizers caught each deliberate fault: ${faults[*]}"

scripts/sanitized.sh ctest --preset "$preset" --parallel "$(nproc)" "${@:2}"
