# A model behind an OpenAI-compatible endpoint, such as vLLM's.
_target_: harness.models.openai.OpenAI
base_url: null
checkpoint: null
api_key_env: null
resume_check: true
served_as: null
published_as: null
extra_body: {}

concurrency: 16
timeout: 300
retries: 5
