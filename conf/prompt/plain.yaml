# @package protocol
# The question and its options, without letters. The other prompts start from this one.
template: "{context} {question}\nOptions:\n{options}\nAnswer with one of the options."
open_template: "{context} {question}"
option_format: "{option}"
option_separator: "\n"
arranged: true
whole_text: false
