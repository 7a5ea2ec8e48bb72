#!/usr/bin/env bash
# Tries packaging/rocescope-slurm.sh on a real one-node Slurm. Needs root, and is not part of ./test.sh.
# The daemons live in namespaces of their own, with loopback alone, and end with this script.
# Usage: slurm.sh PROGRAM
set -euo pipefail
root=$(readlink -f "$(dirname "$0")/../..")
program=$(readlink -f "$1")
if [ $$ -ne 1 ]; then
  "$root/scripts/install-packages.sh" slurm
  exec unshare --net --uts --ipc --pid --mount-proc --kill-child "$0" "$program"
fi

scratch=$(mktemp -d)
cleanup() {
  local status=$?
  [ $status -eq 0 ] || tail -n 20 "$scratch"/*.log "$scratch"/*/*.log >&2
  jobs -p | xargs -r kill
  wait
  rm -r "$scratch"
}
trap cleanup EXIT
chmod 755 "$scratch"
cd "$scratch"

hostname localhost
ip link set dev lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, getaddrinfo takes IPv4 for absent.
export SLURM_CONF=$scratch/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=batch Nodes=ALL Default=YES
END

await() {
  for _ in {1..600}; do
    if "$@"; then return; fi
    sleep 0.5
  done
  echo "waited in vain for: $*" >&2
  return 1
}
node_is_idle() { [ "$(sinfo --noheader --format %t)" = idle ]; }
queue_is_empty() { [ -z "$(squeue --noheader)" ]; }
ended_with() { [[ $(scontrol show job "$2") == *"ExitCode=$1:0"* ]]; }

mungekey --create --keyfile munge.key
munged --foreground --key-file "$scratch/munge.key" --socket "$scratch/munge.socket" --pid-file "$scratch/munge.pid" \
  --seed-file "$scratch/munge.seed" 2>munged.log &
await test -S munge.socket
slurmctld -D 2>slurmctld.log &
slurmd -D 2>slurmd.log &
await node_is_idle

cp -r "$root/captures" "run 42"
submit() { ROCESCOPE=$1 "$root/packaging/rocescope-slurm.sh" "${@:2}" --profile softroce "run 42"; }

job=$(submit "$program" 4 "100% whole")
await queue_is_empty
ended_with 0 "$job"
for each in text:txt json:json html:html; do
  "$program" analyze --format "${each%:*}" --profile softroce "run 42" | cmp - "100% whole/report.${each#*:}"
done
echo "Four shards give the single run's text, JSON and HTML."

# Shard 2 is killed, as for its memory, and shard 3 is cancelled while it runs.
cat >faulty <<END
#!/bin/sh
case \${SLURM_ARRAY_TASK_ID:-} in
  2) kill -KILL \$\$ ;;
  3) scancel "\${SLURM_ARRAY_JOB_ID}_3" && sleep 600 ;;
esac
exec "$program" "\$@"
END
chmod +x faulty
job=$(submit "$scratch/faulty" 4 partial)
await queue_is_empty
ended_with 2 "$job"
for file in merge.log report.txt report.json report.html; do grep -qF "shard 2/4, shard 3/4" "partial/$file"; done
grep -q FAILED partial/report.txt
echo "A killed shard and a cancelled one are named, and the rest is reported."

job=$(submit "$program" 2 none --context absent.yaml)
await queue_is_empty
ended_with 2 "$job"
grep -qF "no shard wrote a report" none/merge.log
[ ! -e none/report.txt ]
echo "If every shard fails, the merge job says so."
