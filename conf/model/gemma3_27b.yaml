# Gemma 3 27B. It is gated, and needs an 80 GB card, or two smaller ones with model.engine=vllm model.gpus=2.
_target_: harness.models.gemma3.Gemma3
checkpoint: google/gemma-3-27b-it
revision: ${for_checkpoint:google/gemma-3-27b-it,'005ad3404e59d6023443cb575daa05336842228a'}
published_as: null
dtype: bfloat16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
