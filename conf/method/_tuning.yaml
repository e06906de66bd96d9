# The keys of every method that trains. The values are those of the example in VL-Gender's README.
defaults:
  - _learning
  - _self_

steps: 20000 # at most; there is one example a step, and one pass at most
learning_rate: 1.0e-4
threshold: 0.05 # stop once the running loss has stayed below this for more than 10 steps
