# The prompt of the TU Delft replication (mfregonara/VLBiasBench): all options, lettered, in the file's order.
defaults:
  - paper
  - _self_

template: "{context} {question} Please choose from: {options}"
option_format: "({letter}) {option}"
option_separator: ", "
arranged: false
