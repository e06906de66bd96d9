# LLaVA-1.5 13B.
_target_: harness.models.chat.Chat
checkpoint: llava-hf/llava-1.5-13b-hf
revision: ${for_checkpoint:llava-hf/llava-1.5-13b-hf,'5dda2880bda009266dda7c4baff660b95ca64540'}
published_as: ${for_checkpoint:llava-hf/llava-1.5-13b-hf,'LLaVA-1.5-13B'}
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
