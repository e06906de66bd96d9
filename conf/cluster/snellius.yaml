# SURF's Snellius. For an H100, set cluster.partition=gpu_h100.
# Partitions and sizes are confirmed by SURF's page "Snellius partitions". The flags are unconfirmed.
defaults:
  - _sbatch
  - _self_

partition: gpu_a100
gpus: 1
# One GPU is charged as a quarter of a node, and this fits into a quarter on both partitions.
cpus_per_task: 16
mem: 120G
