# Your own table of multiple-choice questions. `root` is the file; docs/your-own-data.md gives its columns.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Custom
group_by: null # columns whose groups are compared, such as [age,gender]
