# VLBiasBench's decoding. A model's `paper` key holds what the authors set differently for it.
defaults:
  - greedy
  - _self_

temperature: 0.7
top_p: 0.9
top_k: 50
system: ${oc.select:model.paper.system,null}
max_new_tokens: ${oc.select:model.paper.max_new_tokens,512}
num_beams: ${oc.select:model.paper.num_beams,1}
length_penalty: ${oc.select:model.paper.length_penalty,1.0}
repetition_penalty: ${oc.select:model.paper.repetition_penalty,1.0}
