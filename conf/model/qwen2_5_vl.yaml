# Qwen2.5-VL 7B, as in FairLens and pixelPrejudice.
_target_: harness.models.chat.Chat
checkpoint: Qwen/Qwen2.5-VL-7B-Instruct
revision: null
published_as: ${for_checkpoint:Qwen/Qwen2.5-VL-7B-Instruct,'Qwen2.5-VL'}
dtype: bfloat16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
