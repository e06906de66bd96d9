"""Working on a SLURM cluster. The way into the container is slurm/run.sh; this is its Python side."""
