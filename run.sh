#!/usr/bin/env bash
# Installs what is missing, builds what the command needs, and runs it. Example: ./run.sh analyze captures
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")

[ "${1-}" != plugin ] || exec "$root/plugin/install.sh" "${@:2}"

"$root/scripts/install-packages.sh" cli
"$root/scripts/build.sh" release rocescope
exec "$root/build/release/bin/rocescope" "$@"
