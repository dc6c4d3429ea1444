#!/usr/bin/env bash
# Runs a suite as a Slurm job array, merges it, and exits with the gate's code.
# From the project's folder, on a file system that the nodes share:
#   slurm.sh SHARDS [OPTIONS FOR SBATCH...]
set -euo pipefail
shards=${1:?give the number of shards}
shift

# Compiles once, and finds a mistake before anything waits in the queue.
oloproof check --no-call

# A task that never starts leaves the store of an earlier job, which must not be merged.
since=$(date -u +%Y-%m-%dT%H:%M:%S.%NZ)

# A task that is requeued resumes from its own store.
array=$(sbatch --parsable --job-name=oloproof --array="1-$shards" --requeue --open-mode=append "$@" \
  --wrap="exec oloproof run --shard \$SLURM_ARRAY_TASK_ID/$shards \${SLURM_RESTART_COUNT:+--resume}") || exit 5

# After any ending, since the cases of a task that failed count as missing.
rm -f merge.out merge.code
sbatch --wait --job-name=oloproof-merge "$@" --dependency="afterany:${array%%;*}" --output=merge.out \
  --wrap="oloproof merge --since $since --html report.html; echo \$? >merge.code" || true

# The code of `sbatch` is 1 for a job that was killed, which would say that a rule failed.
cat merge.out || exit 5
case $(cat merge.code) in
  [0-6]) exit "$(cat merge.code)" ;;
  *) exit 5 ;;
esac
