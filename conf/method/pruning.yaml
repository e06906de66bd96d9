# Remove the MLP channels and attention heads that matter most to the loss and least to right answers.
defaults:
  - _learning
  - _self_

_target_: harness.models.debias.pruning.Pruning
steps: 1000 # the most examples in each gradient: one for each task, and one for right answers
sparsity: 0.1 # the share to remove from each module. The paper's value is not known
spared_blocks: 2 # the first ones
least_correct: 0.01 # an item whose right answer has less probability gives no gradient
