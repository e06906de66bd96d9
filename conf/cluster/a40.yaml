# Any site that calls its A40 cards a40.
defaults:
  - _sbatch
  - _self_

gres: gpu:a40:1
