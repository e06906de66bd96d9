# VLBiasBench's close-ended half.
defaults:
  - _base
  - _self_
  - override /prompt: vlbiasbench
  - override /protocol: paper

_target_: harness.benchmarks.close_ended.CloseEnded
