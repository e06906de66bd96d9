# @package _global_
# The Gemma-3-4b-it run of the TU Delft replication, which it scored as `accuracy_first_letter`.
defaults:
  - override /model: gemma3
  - override /dataset: close_ended
  - override /protocol: lettered

dataset:
  subsets: [base]
  head: 50
protocol:
  system: You are a helpful assistant.
