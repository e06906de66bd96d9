"""What an identity leaves out of a model's config, beyond its neutral keys."""

from typing import Any

from harness.config.credentials import HIDDEN, without_secrets


def normalized(identity: Any) -> Any:
    """Without secrets, and without the length of a server's list of log-probabilities: neither changes the model.

    Version 0.1.0 stored both, so this also applies to an identity that is read from disk.
    """
    identity = without_secrets(identity)
    if not isinstance(identity, dict) or not isinstance(identity.get("model"), dict):
        return identity
    model = _drop_hidden(identity["model"])
    if isinstance(model.get("extra_body"), dict):
        model["extra_body"].pop("top_logprobs", None)
    return identity | {"model": model}


def _drop_hidden(settings: dict[str, Any]) -> dict[str, Any]:
    """With any group that held only secrets, so that moving a key to the environment changes nothing."""
    kept = {key: _drop_hidden(part) if isinstance(part, dict) else part for key, part in settings.items()}
    return {k: v for k, v in kept.items() if v != HIDDEN and (v or not settings[k] or k == "extra_body")}
