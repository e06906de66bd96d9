# One bank of questions, asked about every image of a labelled folder or table.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Study
questions: null
old_from: 60
reference: null
unknown: null
columns: null
label_is: null
derive: null
synonyms: null
whole_sets: true
