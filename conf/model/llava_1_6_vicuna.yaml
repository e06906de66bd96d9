# LLaVA-1.6 with Vicuna-7B, as in FairLens.
_target_: harness.models.chat.Chat
checkpoint: llava-hf/llava-v1.6-vicuna-7b-hf
revision: null
published_as: ${for_checkpoint:llava-hf/llava-v1.6-vicuna-7b-hf,'LLaVA-1.6'}
dtype: float16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
paper: # FairLens's script for it puts the text before the image
  fairlens_image_first: false
