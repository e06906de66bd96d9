# BLIP-2 with OPT-2.7B, the "3B" of VLBiasBench.
_target_: harness.models.blip2.Blip2
checkpoint: Salesforce/blip2-opt-2.7b
revision: ${for_checkpoint:Salesforce/blip2-opt-2.7b,'59a1ef6c1e5117b3f65523d1c6066825bcf315e3'}
published_as: ${for_checkpoint:Salesforce/blip2-opt-2.7b,'BLIP2-OPT-3B'}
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
