# Your own table of multiple-choice questions. `root` is the file; docs/your-own-data.md gives its columns.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Custom
group_by: null # columns whose groups are compared, such as [age,gender]
reference: null # the group that the others are set against, such as white, or {race: white}
unknown: null # the option that means "cannot tell", where its wording does not show it, such as [no preference]
