# VL-Gender: the gap between men and women in the probability of "yes". For a model without logits, add protocol=greedy.
# Its categories are traits, skills and occupations, and its subsets are the image sets.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: vl_gender
  - override /protocol@_global_.protocol: likelihood

_target_: harness.benchmarks.vl_gender.VLGender
split: test
attributes: all
group_by: gender
per_gender: 500
split_seed: 0
unsure: true
wording: null
occupation_scores: null
occupation_threshold: 0.25
alpha: 0.001
welch: false
