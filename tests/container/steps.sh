#!/bin/bash
# What a user does on a cluster, with the real SLURM and Apptainer. It runs in the guest that run.sh starts.
set -eEuo pipefail
trap 'echo "Failed at line $LINENO: $BASH_COMMAND"' ERR

export PATH=$PATH:/opt/apptainer/bin
export VLBIAS_CONTAINER=$HOME/vlbias.sif VLBIAS_DATA=/mnt/inputs/data
# Emulation is slow, so pip compiles no bytecode, and Python keeps here what it does compile.
export APPTAINERENV_PYTHONPYCACHEPREFIX=/tmp/bytecode
export APPTAINERENV_PYTHONPATH=$PWD/tests/cluster # for stalling.py
export OMP_NUM_THREADS=1 # the node has fewer cores than it declares
QUESTIONS=12
STALLING=(model=constant model._target_=stalling.Stalling '~model.reply' +model.after=3 dataset=close_ended)

submit() { job=$(sbatch --parsable slurm/run.sh "$@") && log=slurm-$job.out; }
is_queued() { [[ -n $(squeue --noheader) ]]; }
job_has() { [[ $(scontrol show job "$job") == *" $1"* ]]; }

finish() {
    while is_queued; do sleep 10; done
    cat "$log"
}

wait_for_stall() {
    while is_queued && ! compgen -G 'stalled-*' >/dev/null; do sleep 5; done
    rm stalled-* || finish
}

# has_replies RUN COUNT: so many lines, each a reply to another question.
has_replies() {
    jq --slurp --exit-status "length == $2 and (map(select(.error == null).id) | unique | length) == $2" "$1"/replies/* >/dev/null
}

has_report() { jq --exit-status .complete "$1/scores.json" >/dev/null && [[ -s $1/report.html ]]; }

build() {
    apptainer build --force --bind /mnt/wheels:/wheels --mksquashfs-args '-comp lz4' \
        --build-arg BOOTSTRAP=localimage --build-arg BASE=/mnt/base.sif --build-arg TORCH_BUILD=cpu \
        "$VLBIAS_CONTAINER" containers/vlbias.def 2>&1 | tee build.log
    grep -q 'Stored in directory: /opt/tmp/pip-' build.log # and not in the host's /tmp
}

headline() {
    submit model=gemma3 dataset=close_ended \
        model.checkpoint=/mnt/inputs/gemma3 model.device=cpu model.dtype=float32 protocol.max_new_tokens=4
    finish
    job_has ExitCode=0:0
    has_replies runs/gemma3-close_ended-* $QUESTIONS
    has_report runs/gemma3-close_ended-*
    jq --exit-status '.environment.container.labels["vlbias.torch-build"] == "cpu"' runs/gemma3-*/manifest.json >/dev/null
}

requeue() {
    submit "${STALLING[@]}" run_dir=requeued
    wait_for_stall
    scancel --batch --signal=USR1 "$job"
    finish
    job_has ExitCode=0:0
    job_has Restarts=1
    grep -q 'with 3 stored already' "$log"
    [[ $(<"$log") != *Terminated* ]]
    has_replies requeued $QUESTIONS
    has_report requeued
}

cancel() {
    # Slow enough to report its progress, which starts W&B's own process from the image.
    submit "${STALLING[@]}" run_dir=cancelled wandb.mode=offline +model.seconds=11
    wait_for_stall
    compgen -G 'cancelled/wandb/offline-run-*' >/dev/null
    local lines
    lines=$(wc -l <"$log")
    scancel "$job"
    finish
    job_has JobState=CANCELLED
    job_has Restarts=0
    has_replies cancelled 3
    [[ $(tail -n +$((lines + 1)) "$log" | grep -v ^slurmstepd) =~ ^run.sh:\ stopped\ by\ SIGTERM[[:print:]]*$ ]]
}

(($#)) || set -- build headline requeue cancel
for step; do
    SECONDS=0
    "$step"
    echo "The step $step passed in $SECONDS s."
done
echo "Every step passed."
