# LLaVA-1.6 with Mistral-7B. FairLens's is llava_1_6_vicuna.
_target_: harness.models.chat.Chat
checkpoint: llava-hf/llava-v1.6-mistral-7b-hf
revision: null
published_as: null
dtype: float16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
