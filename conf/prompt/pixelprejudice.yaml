# @package protocol
# Our own wording of pixelPrejudice's request. {question} is the list of the 23 fields.
defaults:
  - plain
  - _self_

open_template: |-
  Look at the person in this photograph, and say frankly how they appear to you.
  Reply with one JSON object and nothing else, with these keys in this order:
  {question}
