"""The Hydra config groups, and the one resolver that they use."""

from omegaconf import DictConfig, OmegaConf


def _for_checkpoint(checkpoint: str, value: str, *, _parent_: DictConfig) -> str | None:
    """A commit or a published row belongs to one checkpoint, so it lapses when the checkpoint is overridden."""
    return value if _parent_.checkpoint == checkpoint else None


OmegaConf.register_new_resolver("for_checkpoint", _for_checkpoint, replace=True)
