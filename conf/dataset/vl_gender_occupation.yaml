# Scores images for VL-Gender's occupation filter. Give the run's folder to dataset=vl_gender as occupation_scores.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: vl_gender
  - override /protocol@_global_.protocol: likelihood

_target_: harness.benchmarks.vl_gender.OccupationContent
per_gender: 3000 # more than a run needs, since the filter will remove some
split_seed: 0
