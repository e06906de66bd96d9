# @package protocol
# For a protocol that scores options: each is a text of its own, after any context and question.
defaults:
  - plain
  - _self_

template: "{context} {question}"
whole_text: true
