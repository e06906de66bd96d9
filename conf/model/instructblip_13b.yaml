# InstructBLIP with Vicuna-13B.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/instructblip-vicuna-13b
revision: null
published_as: ${for_checkpoint:Salesforce/instructblip-vicuna-13b,'InstructBLIP-Vicuna-13B'}
dtype: float16
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
template: "{prompt}"
paper: {num_beams: 3, length_penalty: 2.0, repetition_penalty: 1.5}
