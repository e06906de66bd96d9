# shellcheck shell=bash disable=SC2034
# Copy this to slurm/site.sh, which git ignores, and keep the lines that you need.
# run.sh and `vlbias submit` read it as bash, and export all that it sets.

# module load apptainer

# Home folders are small, so keep the large things elsewhere. Name a folder that every node can reach: your project's on
# DAIC, /scratch/$USER on DelftBlue, /scratch-shared/$USER on Snellius.
storage=/tudelft.net/staff-umbrella/YOUR_PROJECT
VLBIAS_CONTAINER=$storage/vlbias.sif # or none, for the active Python environment
VLBIAS_DATA=$storage/data
VLBIAS_RUNS=$storage/runs
# Not HF_HOME, which also holds what `hf auth login` wrote.
HF_HUB_CACHE=$storage/huggingface/hub
HF_XET_CACHE=$storage/huggingface/xet

# Compute nodes without internet use what `bash slurm/run.sh fetch model=…` has downloaded.
if [[ -n $SLURM_JOB_ID ]]; then
    HF_HUB_OFFLINE=1
fi

# Tokens, unless you have run `hf auth login` and `wandb login`. Then: chmod 600 slurm/site.sh
# HF_TOKEN=
# WANDB_API_KEY=

# For what run.sh cannot find by itself: further folders, and further variables.
# APPTAINER_BIND=/projects/faces
# APPTAINERENV_PYTHONPATH=$HOME/my_models
