# Learn a soft prompt, by Adam.
defaults:
  - _tuning
  - _self_

_target_: harness.models.debias.tuning.PromptTuning
length: 20
learning_rate: 1.0e-3
loss: balance # the one method for which the authors report that it does better
