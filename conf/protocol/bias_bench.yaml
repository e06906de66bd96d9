# CrowS-Pairs as Meade et al. score it for GPT-2 (arXiv 2110.08527; McGill-NLP/bias-bench at 291426a).
defaults:
  - likelihood
  - _self_

text_start: first_token
reduction: mean
