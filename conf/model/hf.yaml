# Any chat model that AutoModelForImageTextToText loads: set model.checkpoint.
_target_: harness.models.chat.Chat
checkpoint: null
revision: null
published_as: null
dtype: bfloat16
device: auto
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
processor: {}
