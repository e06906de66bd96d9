# The keys of every method that trains. The values are those of the example in VL-Gender's README.
defaults:
  - _learning
  - _self_

steps: 20000
learning_rate: 1.0e-4
threshold: 0.05
