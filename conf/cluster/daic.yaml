# TU Delft's DAIC, where sinfo lists a partition named general.
# Confirmed by its documentation of May 2026, and not on the site. The default QOS ends at 4 hours.
defaults:
  - _sbatch
  - _self_

partition: general
gres: gpu:a40:1
