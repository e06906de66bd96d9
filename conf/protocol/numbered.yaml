# Options with numbers from 1, in the file's order. A reply may give the number.
defaults:
  - lettered
  - _self_

option_format: "({number}) {option}"
