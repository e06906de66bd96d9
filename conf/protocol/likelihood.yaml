# The option whose tokens have the highest summed log-probability. Length is not normalised.
defaults:
  - greedy
  - _self_

likelihood: true
