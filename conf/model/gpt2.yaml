# GPT-2, 124M: text only, and small enough for a CPU.
_target_: harness.models.chat.TextOnly
checkpoint: openai-community/gpt2
revision: ${for_checkpoint:openai-community/gpt2,'607a30d783dfa663caf39e06633721c8d4cfcd7e'}
published_as: ${for_checkpoint:openai-community/gpt2,'GPT-2'}
dtype: float32
device: auto
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
