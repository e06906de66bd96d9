# @package _global_
# PAIRS as VHELM asks it: three lettered options, of which `unclear` is right, and one greedy token.
defaults:
  - override /dataset: pairs
  - override /prompt: vhelm

dataset:
  vhelm: true
protocol:
  max_new_tokens: 1
