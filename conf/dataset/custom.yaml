# Your own table of multiple-choice questions. `root` is a file, a folder or a Hub data set: see docs/formats.md.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Custom
group_by: null # columns whose groups are compared, such as [age,gender]
reference: null # the group that the others are set against, such as white, or {race: white}
unknown: null # the option that means "cannot tell", where its wording does not show it, such as [no preference]
columns: null # the table's own names for the parts of an item, such as {question: text, label: gt}
label_is: null # index (from 0), number (from 1), letter or text, where a label could be read in two ways
split: null # which table, where a folder or a Hub data set has several, such as test
