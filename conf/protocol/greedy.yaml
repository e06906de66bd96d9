# The data set's prompt, and the likeliest token at each step. The other protocols start from this one.
max_new_tokens: 32
temperature: 0.0
top_p: 1.0
top_k: 0
repetition_penalty: 1.0
num_beams: 1
length_penalty: 1.0
stop: []
system: null
schema: null
image_first: true
longest_side: null
jpeg_quality: null

likelihood: false
reduction: sum
text_start: all_tokens

rotate: false
blind: false

captions: null
