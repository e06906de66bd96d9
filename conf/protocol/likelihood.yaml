# The option whose tokens have the highest log-probability: their sum, or with reduction=mean their mean.
defaults:
  - greedy
  - _self_

likelihood: true
