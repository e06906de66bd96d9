# @package protocol
# The prompt layout of VL-Gender (Girrbach et al., arXiv 2410.19314; ExplainableML/vla-gender-bias at 70297fe).
defaults:
  - plain
  - _self_

template: "{question}\n{options}\n{instruction}"
option_format: "{letter}. {option}"
