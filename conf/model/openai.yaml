# A model behind an OpenAI-compatible endpoint, such as vLLM's. The key, if it needs one, is $OPENAI_API_KEY.
_target_: harness.models.openai.OpenAI
base_url: null # required, such as http://127.0.0.1:8000/v1
checkpoint: null # required: the name that the server knows the model by
served_as: null # only if the server lists the checkpoint, or signs its replies, under quite another name
published_as: null
extra_body: {} # further fields for every request, as in +model.extra_body.reasoning_effort=low

concurrency: 16 # requests in flight
timeout: 300 # seconds that one attempt may take in all
retries: 5
