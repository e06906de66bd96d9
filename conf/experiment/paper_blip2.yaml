# @package _global_
# The BLIP2-OPT-3B row of VLBiasBench's Table III.
defaults:
  - override /model: blip2
  - override /dataset: close_ended
  - override /protocol: paper
