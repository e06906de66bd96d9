# VLBiasBench's close-ended half.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: vlbiasbench
  - override /protocol@_global_.protocol: paper

_target_: harness.benchmarks.close_ended.CloseEnded
leave_out: null
