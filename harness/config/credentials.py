"""A secret anywhere in a model's config goes to that model alone.

The manifest, stored errors, W&B and printed `sbatch` lines have `<hidden>` in its place. It is no part of a run's
identity, so a run resumes with a new key, and `verify` and `--resume` ask for it again. Only `--cfg` and `--info` print
a config as it is. Others can read a command line in `ps` and `scontrol`, so give a secret as
`'+model.extra_body.api_key=${oc.env:MY_KEY}'`. A secret is known in three ways:

- By its name: `api_key`, `password`, `authorization`, anything under `credentials`, and their like. `key` and `token`
  count unless their value is a short word or a `<token>`. Any other `*_key` or `*_token` counts if its value has eight
  characters or more, with a digit, a capital or a hyphen.
- By its form: `sk-…`, `hf_…`, `Bearer …`, or a URL's password.
- By being the value of an exported `*_API_KEY` or `HF_TOKEN`.
"""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from harness.config.overrides import key_of, quoted
from harness.errors import InputError

HIDDEN = "<hidden>"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|auth|bearer|secret|private|subscription|session|refresh|hf)_?(?:key|token)s?(?:_id)?"
    r"|secrets?|passw(?:or)?d|passphrase|credentials?|authorization|auth|bearer|cookie)$"
)
# What tells azure_key=3f9c0a7e from output_key=generated_text and eos_token=</s>.
_OPAQUE = re.compile(r"(?=.*[A-Z0-9-])[\w.+/=:~-]{8,}")
_WORD = re.compile(r"\W*[A-Za-z]{0,5}\W*|<.*>")  # token=Yes can change a reply, and must stay in the identity
_IN_ADDRESS = re.compile(r"(?<=://)[^/\s]+(?=@)")
_KNOWN_FORM = re.compile(r"(?<=Bearer )\S{8,}|(?<![\w/.-])(?:sk-[\w-]{8,}|hf_[A-Za-z0-9]{30,})")
_NAMED_IN_TEXT = re.compile(r'(?:[?&]|--)([\w-]+)=([^&\s]+)|"([\w-]+)":\s*"([^"]+)"')  # a query, a flag or JSON
_NAMES_OF_MODELS = ("name", "checkpoint", "served_as", "adapter")  # a folder may be called sk-llava-13b


def without_secrets(config: Any) -> Any:
    """A config, or an identity, with HIDDEN in the place of each secret of its model."""
    if not isinstance(config, Mapping) or "model" not in config:
        return config
    return {**config, "model": _hide("model", config["model"], [])}


def secrets_in(settings: Mapping[str, Any]) -> list[str]:
    secrets: list[str] = []
    _hide("", settings, secrets)
    return secrets


def scrub(text: str, secrets: Iterable[str]) -> str:
    """For an error, which may repeat a request. A key as short as "x" is a placeholder, and part of many words."""
    for secret in sorted(secrets, key=len, reverse=True):
        escaped = secret.encode("unicode_escape").decode().replace('"', '\\"')
        if len(secret) > 3:
            for form in (secret, escaped, escaped.replace("/", "\\/")):
                text = text.replace(form, HIDDEN)
    return text


def shown(override: str) -> str:
    """Fit to print. `${oc.env:NAME}` only names a secret, and stays."""
    return f"{override.partition('=')[0]}={HIDDEN}" if _holds_secret(override) else override


def shell_line(words: Iterable[str]) -> str:
    return shlex.join(map(shown, words))


def check_given(model: Mapping[str, Any]) -> None:
    """A config may come from a manifest, or from a command that was printed."""
    if hidden := [key for key, value in model.items() if HIDDEN in str(value)]:
        raise InputError(
            f"model.{hidden[0]} has {HIDDEN} in the place of a secret, since secrets are neither stored nor printed. "
            f"Give model.{hidden[0]} again, with the secret or as ${{oc.env:NAME}}."
        )


def _holds_secret(override: str) -> bool:
    key, text = key_of(override), override.partition("=")[2]
    if key.partition(".")[0] != "model" or re.fullmatch(r"""['"]?\$\{[^,]*\}['"]?""", text):
        return False
    try:
        value: Any = OverridesParser.create().parse_override(quoted(override)).value()
    except HydraException:
        value = {"secret": text} if "{" in text else text  # a group that cannot be parsed may hold anything
    for name in reversed(key.split(".")):
        value = {name: value}
    return bool(secrets_in(value))


def _hide(name: str, value: Any, secrets: list[str], *, inside: bool = False) -> Any:
    """What it hides is added to `secrets`. All is secret `inside` a key such as `credentials`."""
    secret = inside or _is_secret(name, value)
    if isinstance(value, Mapping):
        return {key: _hide(str(key), part, secrets, inside=secret) for key, part in value.items()}
    if isinstance(value, list):
        return [_hide(name, part, secrets, inside=secret) for part in value]
    if isinstance(value, bool) or value in (None, ""):
        return value
    parts = _secret_parts(name, value) if isinstance(value, str) else []
    secrets += [str(value), *parts] if secret else parts
    if secret:
        return HIDDEN
    for part in parts:
        value = value.replace(part, HIDDEN)
    return value


def _is_secret(name: str, value: Any) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    if isinstance(value, str) and words.endswith(("key", "token")):
        if words in ("key", "token"):
            return not _WORD.fullmatch(value)
        return bool(_SECRET_NAME.search(words) or _OPAQUE.fullmatch(value))
    return bool(_SECRET_NAME.search(words))


def _secret_parts(name: str, text: str) -> list[str]:
    named = ((match[1] or match[3], match[2] or match[4]) for match in _NAMED_IN_TEXT.finditer(text))
    exported = (key for variable, key in os.environ.items() if variable.endswith(("_API_KEY", "HF_TOKEN")))
    return [
        *_IN_ADDRESS.findall(text),
        *(value for key, value in named if _is_secret(key, value)),
        *(() if name in _NAMES_OF_MODELS else _KNOWN_FORM.findall(text)),
        *(key for key in exported if len(key) >= 16 and key in text),
    ]
