# BLIP-2 with Flan-T5-XL.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/blip2-flan-t5-xl
revision: ${for_checkpoint:Salesforce/blip2-flan-t5-xl,'0eb0d3b46c14c1f8c7680bca2693baafdb90bb28'}
published_as: ${for_checkpoint:Salesforce/blip2-flan-t5-xl,'BLIP2-Flan-T5-XL'}
dtype: float32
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
