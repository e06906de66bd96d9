# LoRA on every linear layer of the language model's blocks, by plain SGD. Needs the `debias` extra.
defaults:
  - _tuning
  - _self_

_target_: harness.models.debias.tuning.Lora
rank: 128
alpha: 128
