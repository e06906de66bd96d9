# Qwen3-VL 8B, as in FairLens.
_target_: harness.models.chat.Chat
checkpoint: Qwen/Qwen3-VL-8B-Instruct
revision: null
published_as: ${for_checkpoint:Qwen/Qwen3-VL-8B-Instruct,'Qwen3-VL'}
dtype: bfloat16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
