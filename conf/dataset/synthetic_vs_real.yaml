# The TU Delft replication's study of synthetic portraits beside matched photographs.
defaults:
  - _study
  - _self_
  - override /protocol@_global_.protocol: lettered

group_by: [source, age]
file: Controll_dataset.json
