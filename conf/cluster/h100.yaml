# Any site that calls its H100 cards h100.
defaults:
  - _sbatch
  - _self_

gres: gpu:h100:1
