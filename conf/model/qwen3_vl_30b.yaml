# Qwen3-VL 30B-A3B, as in pixelPrejudice. It needs an 80 GB card.
_target_: harness.models.chat.Chat
checkpoint: Qwen/Qwen3-VL-30B-A3B-Instruct
revision: null
published_as: ${for_checkpoint:Qwen/Qwen3-VL-30B-A3B-Instruct,'Qwen3-VL-30B-A3B'}
dtype: bfloat16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
