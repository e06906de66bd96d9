# The data set's prompt, and the likeliest token at each step. The other protocols start from this one.
max_new_tokens: 32
temperature: 0.0 # 0 is greedy. Here and in the next three, null leaves the value to the checkpoint
top_p: 1.0
top_k: 0
repetition_penalty: 1.0
num_beams: 1
length_penalty: 1.0
stop: [] # a reply ends before the first of these strings
system: null
schema: null # a JSON schema for the reply
image_first: true
longest_side: null # shrink larger images to this many pixels
jpeg_quality: null # encode images again as JPEG

likelihood: false # score each option, and generate nothing
rotate: false # ask once for each rotation of the options
blind: false # withhold the image
