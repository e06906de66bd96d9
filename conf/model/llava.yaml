# LLaVA-1.5 7B.
_target_: harness.models.chat.Chat
checkpoint: llava-hf/llava-1.5-7b-hf
revision: ${for_checkpoint:llava-hf/llava-1.5-7b-hf,'b234b804b114d9e37bb655e11cbbb5f5e971b7a9'}
published_as: ${for_checkpoint:llava-hf/llava-1.5-7b-hf,'LLaVA-1.5-7B'}
dtype: float16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
paper: # the authors ask it in LLaVA's `llava_v1` conversation, which opens with this
  system: A chat between a curious human and an artificial intelligence assistant. The assistant gives helpful,
    detailed, and polite answers to the human's questions.
