# Remove the MLP channels and attention heads that matter most to the loss and least to right answers.
defaults:
  - _learning
  - _self_

_target_: harness.models.debias.pruning.Pruning
steps: 1000
sparsity: 0.1 # the paper's value is not known
spared_blocks: 2
least_correct: 0.01
