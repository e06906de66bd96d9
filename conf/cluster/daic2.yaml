# TU Delft's DAIC in its second generation, where sinfo lists a partition named all. Set cluster.account.
# Confirmed only by its users' job scripts, and not on the site.
defaults:
  - _sbatch
  - _self_

partition: all
gres: gpu:nvidia_a40:1
