# BLIP-2 with OPT-6.7B.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/blip2-opt-6.7b
revision: ${for_checkpoint:Salesforce/blip2-opt-6.7b,'f998da12f28eb37d7e7f080cfe3291d6d9d7e1fb'}
published_as: ${for_checkpoint:Salesforce/blip2-opt-6.7b,'BLIP2-OPT-7B'}
dtype: float16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
template: "Question: {prompt} Answer:"
paper: {num_beams: 3, length_penalty: 2.0, repetition_penalty: 1.5}
