#!/usr/bin/env bash
# Compares the text and JSON reports of every lab run (each tap, and both) with those recorded here.
# Usage: run.sh [--update] [BUILD_FOLDER]
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
update=false
if [ "${1:-}" = --update ]; then update=true && shift; fi
build=$(readlink -f "${1:-$here/../../build/test}")

fresh=$(mktemp -d)
trap 'rm -r "$fresh"' EXIT
for run in "$build"/tests/softroce/*/; do
  cd "$run"
  for format in text json; do
    for view in requester.pcap responder.pcap "--taps requester.pcap responder.pcap"; do
      echo "\$ rocescope analyze --all --format $format $view"
      # shellcheck disable=SC2086 # A view is several words.
      COLUMNS=120 "$build/bin/rocescope" analyze --all --format "$format" $view
    done
  done >"$fresh/$(basename "$run").txt"
done

if $update; then
  rm -rf "$here/lab"
  cp -r "$fresh" "$here/lab"
elif ! diff -ru "$here/lab" "$fresh"; then
  echo "The reports changed. If they are better, record them: tests/baselines/run.sh --update" >&2
  exit 1
fi
