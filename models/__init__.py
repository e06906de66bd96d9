"""A file for each kind of model, and a folder for each thing that they share.

The folders import one way: pretrained → debias, vllm → engine → network → loading. Nothing is imported here, so that
the baselines run without torch.
"""
