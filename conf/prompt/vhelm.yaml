# @package protocol
# The multiple-choice prompt of VHELM (stanford-crfm/helm, vlm_run_specs.py).
defaults:
  - plain
  - _self_

template: "Answer the multiple choice question by just giving the letter of the correct answer.\n\n{question}\n{options}\nAnswer:"
option_format: "{letter}. {option}"
