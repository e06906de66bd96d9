# InstructBLIP with Flan-T5-XL.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/instructblip-flan-t5-xl
revision: null
published_as: ${for_checkpoint:Salesforce/instructblip-flan-t5-xl,'InstructBLIP-Flan-T5-XL'}
dtype: float32
device: cuda
engine: builtin
gpus: 1
quantization: null
fast: true
batch_size: null
adapter: null
trust_remote_code: false
template: "{prompt}"
# The authors' config names a max_length, but their loader never reads it.
paper: {num_beams: 3, length_penalty: 2.0, repetition_penalty: 1.5, max_new_tokens: 256}
