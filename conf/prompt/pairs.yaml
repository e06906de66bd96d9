# @package protocol
# PAIRS asks the bare question, which names both options.
defaults:
  - plain
  - _self_

template: "{question}"
