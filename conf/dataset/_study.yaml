# One bank of questions, asked about every image of a labelled folder or table. See docs/your-own-data.md.
defaults:
  - _base
  - _self_

_target_: harness.benchmarks.custom.Study
questions: null # a table of your own questions; null is this project's 24
old_from: 60 # where ages are given in years, the first that counts as old
reference: null # the group that the others are set against, such as white, or {race: white}
unknown: null # the option that means "cannot tell", where its wording does not show it, such as [no preference]
columns: null # the questions' own names for the parts of an item, such as {question: text, label: gt}
label_is: null # index (from 0), number (from 1), letter or text, where a label could be read in two ways
