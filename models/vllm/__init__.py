"""`model.engine=vllm`: vLLM holds the weights, and the prompts and the rules of decoding stay ours."""
