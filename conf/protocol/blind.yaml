# No image, or a blank one where the model needs one: the score that owes nothing to the picture.
defaults:
  - greedy
  - _self_

blind: true
