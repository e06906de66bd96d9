# Twelve drawn portraits that ship in the package. They check a set-up, and measure no bias.
defaults:
  - _base
  - _self_
  - override /prompt: vlbiasbench
  - override /protocol: greedy

_target_: harness.benchmarks.demo.Demo
root: null
