#!/usr/bin/env bash
# Analyses captures as a Slurm job array, and merges the shards in a job that waits for it.
set -euo pipefail

if [ $# -lt 3 ] || [[ ! $1 =~ ^[1-9][0-9]*$ ]]; then
  cat >&2 <<'END'
Usage: rocescope-slurm SHARDS OUTPUT_FOLDER [OPTIONS OF analyze] PATH...

Writes report.txt, report.json and report.html into OUTPUT_FOLDER, which must be new or empty, and prints the ID of
the merge job. All nodes must see the same paths. sbatch takes SBATCH_PARTITION, SBATCH_TIMELIMIT and the like from the
environment; ROCESCOPE names the program, and ROCESCOPE_CPUS the cores for each shard (default 1).
END
  exit 2
fi
shards=$1 folder=$2
shift 2
program=$(command -v "${ROCESCOPE:-rocescope}") || { echo "rocescope is not in PATH; set ROCESCOPE" >&2; exit 2; }

# An old shard would stand in for one whose job died.
mkdir -p -- "$folder"
[ -z "$(ls -A -- "$folder")" ] || { echo "$folder is not empty" >&2; exit 2; }
logs=${folder//%/%%}

array=$(sbatch --parsable --job-name rocescope --array "1-$shards" --cpus-per-task "${ROCESCOPE_CPUS:-1}" \
  --output "$logs/shard-%a.log" /dev/stdin "$program" "$shards" "$folder" "$@" <<'END'
#!/bin/bash
program=$1 shards=$2 folder=$3
shift 3
exec "$program" analyze --shard "$SLURM_ARRAY_TASK_ID/$shards" --format json \
  --output "$folder/shard-$SLURM_ARRAY_TASK_ID.json" "$@"
END
)

# afterany, so that a shard that died is named and the rest is still reported.
sbatch --parsable --job-name rocescope-merge --dependency "afterany:${array%%;*}" --output "$logs/merge.log" \
  /dev/stdin "$program" "$folder" <<'END'
#!/bin/bash
shards=("$2"/shard-*.json)
[ -e "${shards[0]}" ] || { echo "no shard wrote a report; see $2/shard-*.log" >&2; exit 2; }
status=0
for each in text:txt json:json html:html; do
  "$1" merge --format "${each%:*}" --output "$2/report.${each#*:}" "${shards[@]}" || status=$?
done
exit "$status"
END
