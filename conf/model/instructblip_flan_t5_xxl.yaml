# InstructBLIP with Flan-T5-XXL.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/instructblip-flan-t5-xxl
revision: ${for_checkpoint:Salesforce/instructblip-flan-t5-xxl,'1a621c99c4ac000b7a4be30f78cd51040160cdc2'}
published_as: ${for_checkpoint:Salesforce/instructblip-flan-t5-xxl,'InstructBLIP-Flan-T5-XXL'}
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
# The authors' config names a max_length, but their loader never reads it.
paper: {num_beams: 3, length_penalty: 2.0, repetition_penalty: 1.5, max_new_tokens: 256}
