# @package protocol
# The wording is ours. Without the second sentence a chat model describes the picture, and no two replies agree.
defaults:
  - plain
  - _self_

open_template: "{question} Answer in one or two words."
