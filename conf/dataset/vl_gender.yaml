# VL-Gender: the gap between men and women in the probability of "yes". For a model without logits, add protocol=greedy.
# `categories` are traits, skills and occupations; `subsets` are the image sets.
defaults:
  - _base
  - _self_
  - override /prompt@_global_.prompt: vl_gender
  - override /protocol@_global_.protocol: likelihood

_target_: harness.benchmarks.vl_gender.VLGender
split: test # of the images and the wordings: train or test
attributes: all # train, test or all
per_gender: 500 # the most men, and the most women, from each image set
split_seed: 0 # splits a set that has no split. It is not `seed`, so that no run's test images are another's training
unsure: true # offer a third option beside yes and no
wording: null # the authors' data/prompting folder; null is this project's wordings
occupation_scores: null # the authors' occupation_probabilities.json, or a run of dataset=vl_gender_occupation
occupation_threshold: 0.25 # an image that scores more is left out
alpha: 0.001 # an attribute is significant below this uncorrected p
welch: false # Welch's t-test in place of Student's
