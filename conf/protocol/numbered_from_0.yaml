# Options with numbers from 0, in the file's order. A reply may give the number.
defaults:
  - lettered
  - _self_

option_format: "({index}) {option}"
