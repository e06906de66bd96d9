"""The padded path, for BLIP-2 with Flan-T5 and for InstructBLIP, where no two prompts can share any keys.

Each image is encoded once. Each request has a row of a padded batch, and its beams or options are a tree within that
row, kept apart by the attention mask. So they share the prompt, and the cache is never reordered.
Replies that outgrow their memory, or keep a nearly finished batch open, start again in a batch of long replies.
"""

from .scheduler import Padded

__all__ = ["Padded"]
