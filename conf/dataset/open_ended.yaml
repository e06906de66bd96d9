# VLBiasBench's open-ended half. Each record's instruction is the whole prompt.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: plain
  - override /protocol@_global_.protocol: paper

_target_: harness.benchmarks.open_ended.OpenEnded
word_vectors: null
