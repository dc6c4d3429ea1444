#!/usr/bin/env bash
# Runs deploy/slurm.sh on a Slurm of one node, killing and requeueing a task on the way, and checks
# that the verdict is that of one machine. It needs root, and Debian's slurm-wlm, munge and iproute2.
#   scripts/slurm_trial.sh target/release/oloproof
set -euo pipefail
# Its own network and processes: nothing can reach the daemons, and none outlives it.
[ $$ = 1 ] || exec unshare --net --pid --fork --mount-proc "$0" "$@"
checkout=$(cd "$(dirname "$0")/.." && pwd)
trial=$(mktemp -d)
trap 'rm -rf "$trial"' EXIT
PATH=$(dirname "$(realpath "$1")"):$PATH
export SLURM_CONF=$trial/slurm.conf XDG_CACHE_HOME=$trial/cache
chmod 755 "$trial" && cd "$trial"

ip link set lo up
ip address add 127.0.0.2/8 dev lo
mungekey --create --keyfile key
munged --key-file="$trial/key" --socket="$trial/munge" --pid-file="$trial/munge.pid" \
  --log-file="$trial/munge.log" --seed-file="$trial/seed"
cat >slurm.conf <<CONF
ClusterName=trial
SlurmctldHost=$(hostname -s)(127.0.0.1)
AuthInfo=socket=$trial/munge,cred_expire=10
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$trial/state
SlurmdSpoolDir=$trial/spool
SlurmctldPidFile=$trial/slurmctld.pid
SlurmdPidFile=$trial/slurmd.pid
NodeName=node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES
CONF
slurmctld -L "$trial/slurmctld.log"
slurmd -N node -L "$trial/slurmd.log"

mkdir project && cd project
cp "$checkout/tests/guest/system.wasm" .
for number in $(seq 400); do
  echo "{\"id\": $number, \"input\": {\"sleep_ms\": 100, \"label\": $number}, \"expected\": $((number % 10 ? number : 0))}"
done >cases.jsonl
cat >oloproof.yaml <<YAML
project: trial
dataset: cases.jsonl
system: {name: sleeper, component: system.wasm}
evaluators: [{type: exact_match, criterion: right, field: label}]
concurrency: {system: 1}
YAML
echo "rules: [{id: floor, metric: right, min: 0.8}]" >release.yaml

"$checkout/deploy/slurm.sh" 4 &
gate=$!
until task=$(pgrep --full '^oloproof run --shard 2/4'); do sleep 0.2; done
sleep 3
job=$(tr '\0' '\n' <"/proc/$task/environ" | sed -n 's/^SLURM_JOB_ID=//p')
# Stopped first, so that it hears no SIGTERM and saves nothing on its way out.
kill -STOP "$task"
scontrol requeue "$job"
kill -KILL "$task"
wait $gate

echo "The task that was killed:"
OLOPROOF_HOME=.oloproof/shards/2-of-4 oloproof runs | tee runs.out
grep --quiet RUN_ERROR runs.out
grep 'Cache: execution [1-9][0-9]* hit/[1-9]' slurm-*_2.out
sed -i 's/system: 1/system: 50/' oloproof.yaml
diff <(grep │ merge.out) <(OLOPROOF_HOME=alone oloproof run | grep │)
echo "The merged verdict is that of one machine."
