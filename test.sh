#!/usr/bin/env bash
# Installs what is missing, builds everything and runs all tests. Arguments go to ctest, such as -R Pairing.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"

scripts/install-packages.sh cli gui plugin test
scripts/build.sh test
ctest --preset test --parallel "$(nproc)" "$@"
