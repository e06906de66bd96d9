# @package protocol
# A template may use {context}, {question}, {options} and {instruction}.
template: "{context} {question}\nOptions:\n{options}\nAnswer with one of the options."
open_template: "{context} {question}" # for items without options
option_format: "{option}" # with {letter} in it, the options are lettered
option_separator: "\n"
arranged: true # show the options that the data set's paper shows, in its order
