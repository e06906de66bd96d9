# Fine-tune the language model's blocks, by plain SGD.
defaults:
  - _tuning
  - _self_

_target_: harness.models.debias.tuning.Full
