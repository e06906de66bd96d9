# Your own table of questions, or your own images times a table of questions.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Custom
group_by: null
reference: null
unknown: null
columns: null
label_is: null
split: null
questions: null
derive: null
synonyms: null
whole_sets: true
