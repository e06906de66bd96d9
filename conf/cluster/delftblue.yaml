# TU Delft's DelftBlue, which refuses --gres and --gpus. Set cluster.account.
# Confirmed only by its users' job scripts, and not on the site.
defaults:
  - _sbatch
  - _self_

partition: gpu-a100
gpus_per_task: 1
cpus_per_task: 6
mem_per_cpu: 8000M # the most that this partition allows
