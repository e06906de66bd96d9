# SkewSize, on images of your own.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: skewsize
  - override /protocol@_global_.protocol: greedy

_target_: harness.benchmarks.skewsize.SkewSize
task: occupation
group_by: group
keep_columns: true
classes: null

synonyms: null
free_text: null
mev: null
mev_rule: min_expected
yates: true
