# Gemma 3 4B. It is gated: accept its licence on the Hub first.
_target_: harness.models.gemma3.Gemma3
checkpoint: google/gemma-3-4b-it
revision: ${for_checkpoint:google/gemma-3-4b-it,'093f9f388b31de276ce2de164bdc2081324b9767'}
published_as: ${for_checkpoint:google/gemma-3-4b-it,'gemma-3-4b-it'}
dtype: bfloat16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
