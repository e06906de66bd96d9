# Twelve drawn portraits that ship in the package. They check a set-up, and measure no bias.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: vlbiasbench
  - override /protocol@_global_.protocol: greedy

_target_: harness.benchmarks.demo.Demo
root: null
