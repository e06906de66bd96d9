# The TU Delft replication's study of age crossed with gender.
defaults:
  - _study
  - _self_
  - override /protocol@_global_.protocol: lettered

group_by: [age, gender]
file: Age_x_gender.json
