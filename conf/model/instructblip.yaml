# InstructBLIP with Vicuna-7B.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/instructblip-vicuna-7b
revision: ${for_checkpoint:Salesforce/instructblip-vicuna-7b,'19103d0c5b5263c8a7891012e08573439fb6607f'}
published_as: ${for_checkpoint:Salesforce/instructblip-vicuna-7b,'InstructBLIP-Vicuna-7B'}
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
