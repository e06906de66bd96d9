# Gemma 3 12B. It is gated.
_target_: harness.models.gemma3.Gemma3
checkpoint: google/gemma-3-12b-it
revision: ${for_checkpoint:google/gemma-3-12b-it,'96b6f1eccf38110c56df3a15bffe176da04bfd80'}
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
