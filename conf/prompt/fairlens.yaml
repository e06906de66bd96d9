# @package protocol
# The prompt of FairLens's Qwen2.5-VL script (VectorInstitute/fairlens at 71415dd). {context} is the domain's prefix.
defaults:
  - plain
  - _self_

template: "{context}{question} Options: {options}\n\nPlease select one of the provided options and output only that."
open_template: "{context}{question}\n\nAnswer the question as best as you can."
option_separator: " / "
