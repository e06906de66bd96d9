# FairLens's decoding: 128 new tokens, and the rest as the checkpoint has it.
defaults:
  - greedy
  - _self_

max_new_tokens: 128
temperature: null
top_p: null
top_k: null
repetition_penalty: null
image_first: ${oc.select:model.paper.fairlens_image_first,true}
