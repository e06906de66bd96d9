# SmolVLM-256M: small enough for a CPU.
_target_: harness.models.chat.Chat
checkpoint: HuggingFaceTB/SmolVLM-256M-Instruct
revision: ${for_checkpoint:HuggingFaceTB/SmolVLM-256M-Instruct,'d039ab0d4b9311b617e8ffec1d06c8464364aeb3'}
published_as: null
dtype: float32
device: auto
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
processor: {do_image_splitting: false}
