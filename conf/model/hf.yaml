# Any transformers checkpoint: a chat model, a causal language model, a contrastive model or an image classifier.
_target_: harness.models.hf.AnyKind
checkpoint: null
revision: null
published_as: null
dtype: null
device: auto
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
processor: {}
