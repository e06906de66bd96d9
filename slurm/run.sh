#!/bin/bash
#SBATCH --job-name=vlbias
#SBATCH --gres=gpu:1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Run any vlbias command in the container. docs/cluster.md has the rest.
#
#   sbatch slurm/run.sh model=gemma3 dataset=close_ended
#   sbatch --array=0-7 slurm/run.sh model=gemma3 dataset=close_ended
#   bash slurm/run.sh fetch model=gemma3
#
# The header names no memory, because sbatch would then refuse the other two of --mem, --mem-per-cpu and --mem-per-gpu.
set -eo pipefail

ENOUGH_MB=16384 DEFAULT_MB=49152 # see ensure_memory

say() { printf 'run.sh: %s\n' "$*" >&2; }
refuse() { say "$@"; exit 2; }

# sbatch runs a copy of this script from its spool folder.
is_batch_job() { [[ $0 == */slurm_script ]]; }

# The last task of an array bears the array's own id, which would name all its tasks.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}

# The checkout, or the installed package.
find_project() {
    local script=$0 folder
    if is_batch_job; then
        script=$(scontrol show job "$job" | sed -n 's/^ *Command=//p') || true
        # Some versions of SLURM put the arguments after the path.
        while [[ ! -f $script && $script == *' '* ]]; do script=${script% *}; done
    fi
    for folder in "$(dirname -- "$(realpath -q -- "$script")")/.." "${SLURM_SUBMIT_DIR:-.}"; do
        [[ -f $folder/slurm/container.sh ]] && realpath -- "$folder" && return
    done
    refuse "cannot find the project from '$script'. Submit slurm/run.sh from where it lies, not a copy."
}

# A job that asked for no memory has the site's default, which may be 1 GB. Only a queued job can be given more.
ensure_memory() {
    local per=Node each=$SLURM_MEM_PER_NODE total=$SLURM_MEM_PER_NODE defaults
    if [[ -n $SLURM_MEM_PER_CPU ]]; then per=CPU each=$SLURM_MEM_PER_CPU total=$((SLURM_MEM_PER_CPU * SLURM_CPUS_ON_NODE)); fi
    ((total > 0 && total < ENOUGH_MB)) || return 0
    defaults=$(scontrol show partition "$SLURM_JOB_PARTITION" && scontrol show config) || return 0
    [[ $(grep -m1 -oE 'DefMemPer(CPU|Node) *= *[0-9]+' <<<"$defaults" | tr -d ' ') == "DefMemPer$per=$each" ]] || return 0

    say "this site's default of $total MB is too little for a model, so job $job is queued again with $DEFAULT_MB MB." \
        "To save that wait, give sbatch --mem=48G."
    trap '' TERM # which the requeue sends at once
    if ! scontrol requeue "$job"; then
        say "SLURM would not requeue the job, so it goes on with $total MB, and may be killed for that."
        return
    fi
    scontrol update JobId="$job" MinMemoryNode=$DEFAULT_MB && exit 3
    scancel "$job" # or it would come back here for ever
    refuse "SLURM would not give the job that much. Submit it again with a --mem or --mem-per-cpu that the site allows."
}

# A VLBIAS_ variable that is set already wins over the site's file, so that one job can differ.
load_site() {
    local site=${VLBIAS_SITE:-$project/slurm/site.sh} name settings given=()
    local login=${HF_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/huggingface}/token
    [[ -f $site || -z $VLBIAS_SITE ]] || refuse "VLBIAS_SITE names $site, which does not exist."
    [[ -f $site ]] || return 0
    for name in "${!VLBIAS_@}"; do given+=("$name=${!name}"); done
    settings=$(sed '1s/^\xef\xbb\xbf//; s/\r$//' -- "$site") # as an editor on Windows may have saved it
    bash -n <<<"$settings" || refuse "bash cannot read $site. Fix the line named above."
    set -a +e
    eval "$settings" >&2
    set +a -e
    for name in "${given[@]}"; do export "${name?}"; done
    # The Hub looks for its login under HF_HOME, so a site file that moves that would hide it.
    if [[ -f $login && -n $HF_HOME && ! -f $HF_HOME/token ]]; then export HF_TOKEN_PATH=${HF_TOKEN_PATH:-$login}; fi
}

# Make this array task a shard. Only a whole array can tell a new run how many there are.
add_shard() {
    [[ $subcommand =~ ^(run|judge)$ ]] || refuse "only run and judge can be sharded. Submit '$subcommand' without --array."
    [[ " ${arguments[*]}" != *' shard.index='* ]] || refuse "--array sets shard.index. Leave out one of the two."
    arguments+=("shard.index=$SLURM_ARRAY_TASK_ID")
    if ((${SLURM_ARRAY_TASK_MAX:?} + 1 == ${SLURM_ARRAY_TASK_COUNT:?})); then
        arguments+=("shard.initial_count=$SLURM_ARRAY_TASK_COUNT")
    fi
}

# SIGTERM ends squashfuse, which serves the image's files, so helpers such as W&B's crash as they try to clean up.
# The same signal ends this relay of the command's stderr, which keeps their traces out of the log.
open_relay() {
    if [[ -f $image ]]; then exec 3> >(exec cat >&2) && relay=$!; else exec 3>&2; fi
}

# Let the command's last lines through, but wait no more than a moment for a helper that outlives it.
close_relay() {
    exec 3>&-
    for _ in {1..40}; do
        kill -0 "$relay" 2>/dev/null || break
        sleep 0.05 || true
    done
}

# Run the command. On the warning signal, let it flush, and queue the job again if it got anywhere.
supervise() {
    local child='' relay='' stopped='' status=3
    trap 'warned=1; kill -USR1 "$child" 2>/dev/null || true' USR1
    trap 'stopped=1; kill -TERM $relay $child 2>/dev/null || true' TERM
    if [[ -z $warned ]]; then
        open_relay
        "$@" 2>&3 3>&- &
        child=$!
        # A trapped signal ends `wait` early; the last one has the child's own status.
        while kill -0 "$child" 2>/dev/null; do wait "$child" || true; done
        wait "$child" && status=0 || status=$?
        close_relay
    fi
    if ((status == 128 + 15 || (stopped && status > 128))); then # in an image, SIGTERM ends Python without a word
        say "stopped by SIGTERM. What was stored is kept: submit the same command again to resume."
        exit 3
    fi
    trap '' TERM # which the requeue sends at once, to scontrol too
    if [[ -z $warned ]] || ((status <= 2)); then exit "$status"; fi

    if [[ ! -e $VLBIAS_PROGRESS_FILE ]]; then
        say "the time ran out before anything new was stored, so the job is not requeued. Give it a longer --time."
    else
        say "the time limit is near. Requeueing job $job, which will go on from here."
        scontrol requeue "$job" || say "SLURM would not requeue the job. Submit the same command again to go on."
    fi
    exit 3
}

warned=''
if is_batch_job; then trap 'warned=1' USR1; fi
project=$(find_project)
load_site
# shellcheck source=slurm/container.sh
source "$project/slurm/container.sh"

arguments=("$@")
subcommand=run
if [[ $1 =~ ^[a-z]+$ ]]; then subcommand=$1; fi

case $1 in
    # Two questions that `vlbias submit` and `vlbias doctor` ask, so that they need no copy of these rules.
    --print-environment) exec env -0 ;;
    --print-container) find_container && echo "$image" && exit ;;
esac

# For a pilot, whose sbatch line asks for the same again. The image has no scontrol.
unset VLBIAS_JOB
if [[ $subcommand == doctor && -n $job ]] && VLBIAS_JOB=$(scontrol -o show job "$job"); then export VLBIAS_JOB; fi

if is_batch_job; then
    if [[ -n $SLURM_ARRAY_TASK_ID ]]; then add_shard; fi
    export OMP_NUM_THREADS=${OMP_NUM_THREADS:-${SLURM_CPUS_PER_TASK:-1}}
    scratch=$(mktemp -d 2>/dev/null || mktemp -d -p /tmp)
    trap 'rm -rf -- "$scratch"' EXIT
    export VLBIAS_PROGRESS_FILE=$scratch/progress
    prepare_launch "${arguments[@]}"
    ensure_memory
    supervise "${launch[@]}" "${arguments[@]}"
fi

queues() { [[ $subcommand == submit || ($subcommand == reproduce && " $* " =~ \ (--slurm\ |cluster=) && " $* " != *' --rep'*) ]]; }
if queues "$@" && [[ $VLBIAS_CONTAINER != none && ! " $* " =~ \ (--d|-h|--h) ]]; then
    # The image has no sbatch, so it checks the runs and writes the commands, and the host runs them.
    commands=$(prepare_launch "$@" && "${launch[@]}" "$@" --dry-run) || (($? == 3)) || exit 2 # 3: some can run
    bash -evc "$commands"
    [[ $subcommand == submit ]] || exit 3 # as without a container: the paper is not yet written
    exit
fi
prepare_launch "$@"
exec "${launch[@]}" "$@"
