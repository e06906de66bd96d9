# Every rotation of the options, to tell a choice of content from a choice of position.
defaults:
  - greedy
  - _self_

rotate: true
