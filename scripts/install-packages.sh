#!/usr/bin/env bash
# Installs the packages of the named groups in packages.txt that are missing. Usage: install-packages.sh GROUP...
set -euo pipefail

list=$(dirname "$0")/packages.txt
mapfile -t wanted < <(for group in "$@"; do awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' "$list"; done)

if ! command -v apt-get >/dev/null; then
  echo "This is not Debian, so nothing is installed. The build needs the equivalents of: ${wanted[*]}" >&2
  exit 0
fi

# Only Debian 12 has a Boost that is too old, and 1.81 under other names.
grep -qs '^12\.' /etc/debian_version || wanted=("${wanted[@]/1.81-dev/-dev}")

installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null || true)
missing=()
for package in "${wanted[@]}"; do
  grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

echo "Installing Debian packages: ${missing[*]}" >&2
as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)
# Standard input and output belong to the command that is about to run.
"${as_root[@]}" apt-get update -qq </dev/null >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
