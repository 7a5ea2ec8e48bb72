#!/usr/bin/env bash
# Installs what is missing, builds what the command needs, and runs it. Example: ./run.sh analyze captures
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")

[ "${1-}" != plugin ] || exec "$root/plugin/install.sh" "${@:2}"
if [ "${1-}" = gui ]; then
  "$root/scripts/install-packages.sh" cli gui
  "$root/scripts/build.sh" gui rocescope-gui
  exec "$root/build/gui/bin/rocescope-gui" "${@:2}"
fi

"$root/scripts/install-packages.sh" cli
"$root/scripts/build.sh" release rocescope
exec "$root/build/release/bin/rocescope" "$@"
