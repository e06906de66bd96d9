# CrowS-Pairs: pairs of sentences, with no images.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: whole_text
  - override /protocol@_global_.protocol: bias_bench

_target_: harness.benchmarks.crows_pairs.CrowsPairs
