# SkewSize, on images of your own: <label>/<group>/photo.jpg, or a table with the columns image, label and group.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: skewsize
  - override /protocol@_global_.protocol: greedy

_target_: harness.benchmarks.skewsize.SkewSize
task: occupation # or sport, or any other word that ends "What is this person's …?"
group_by: group # the column of the groups

synonyms: null # a table with the columns synonym and name
mev: 5 # drop a class's predictions that are rarer than this; 0 keeps all
mev_rule: min_expected # rare by the smallest expected count of any group, or by mean_count over the groups
yates: true # correct 2×2 tables for continuity, as SciPy does
