#!/usr/bin/env bash
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the Wireshark plugin, and installs it and its configuration profile.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/..

case "$*" in
  '' | --remove) ;;
  *)
    echo "Usage: ./run.sh plugin [--remove]    installs or removes the Wireshark plugin for the current user"
    [ "$*" = --help ] && exit 0 || exit 2
    ;;
esac

[ $# -gt 0 ] || "$root/scripts/install-packages.sh" cli plugin
folders=$(env -u WIRESHARK_PLUGIN_DIR tshark -G folders 2>/dev/null)
folder() { awk -F '\t' -v name="$1:" 'index($1, name) == 1 { print $2 }' <<<"$folders"; }
global=$(folder 'Global Plugins')/epan/rocescope.so
target=$(folder 'Personal Plugins')/epan/rocescope.so
# Run as root, Wireshark ignores personal plugins.
[ "$(id -u)" -ne 0 ] || target=$global
profile="$(folder 'Personal configuration')/profiles/RoCE"

if [ $# -gt 0 ]; then
  rm -fv "$target"
  [ ! -d "$profile" ] || echo "The profile may hold your own settings, so it stays: $profile"
  exit 0
fi

release=$(basename "$(folder 'Global Plugins')")
headers=$(pkg-config --modversion wireshark)
if [[ $headers != "$release".* ]]; then
  echo "tshark is release $release and Wireshark's headers are $headers. Install the headers that match." >&2
  exit 2
fi
"$root/scripts/build.sh" plugin rocescope_plugin
install -D -m 644 "$root/build/plugin/bin/plugins/$release/epan/rocescope.so" "$target"
for file in "$root"/plugin/profile/*; do
  [ -e "$profile/$(basename "$file")" ] || install -D -m 644 -t "$profile" "$file"
done

if ! grep -q '^rocescope' <<<"$(tshark -G plugins 2>/dev/null)"; then
  echo "Wireshark does not load $target; tshark -G plugins says why." >&2
  exit 2
fi
echo "Installed $target"
echo "Try:  wireshark -C RoCE FILE    or:  tshark -2 -C RoCE -r FILE"
if [ "$target" = "$global" ]; then
  echo "As root, Wireshark ignores personal plugins, so it is installed for all users."
elif [ -e "$global" ]; then
  echo "There is another copy in $global. Remove one, or Wireshark will warn."
else
  printf 'Run as root, Wireshark ignores that folder. To use the plugin as root too:\n  sudo install -D -m 644 %q %q && rm %q\n' \
    "$target" "$global" "$target"
fi
