"""The plan of a stored run, from its manifest alone: for `vlbias run --resume` and `vlbias verify`."""

from collections.abc import Sequence
from pathlib import Path

from harness.benchmark import Benchmark
from harness.config import construct, keys_of, reconfigure
from harness.config.composing import OWN_TOKEN_LIMIT
from harness.errors import InputError
from harness.model import BaseModel
from harness.running.plan import Plan, make_plan
from harness.store.manifest import Manifest

SHARD_KEYS = ("shard.index", "shard.count", "shard.initial_count")


def plan_again(folder: Path, manifest: Manifest, overrides: Sequence[str], *, trusted: bool) -> Plan:
    stored, given = manifest.config, keys_of(overrides)
    if "_target_" not in stored["model"]:
        raise InputError(f"{folder} is an import of an unknown model. Import the log again with model= to name it.")
    changeable = [f"{group}.{key}" for group in ("model", "dataset") for key in stored[group] if key != "_target_"]
    if "base_url" in stored["model"]:
        changeable.append("model.api_key_env")  # which an older run lacks
    whole = stored | {"shard": dict.fromkeys(stored["shard"])}
    config = reconfigure(whole, overrides, [*changeable, *SHARD_KEYS])
    # The run has its own copy of the published table, and the other files may be gone.
    config |= {"run_dir": str(folder), "method": None, "reuse": None}
    if "published" not in given:
        config["published"] = None
    if config["protocol"].get("max_new_tokens") != OWN_TOKEN_LIMIT:
        config["token_ceiling"] = None  # an older run has the default, which must not lift a paper's limit
    for key, risk in manifest.risks().items():
        if key not in given and not trusted:
            raise InputError(f"this run sets {risk}. Give {key}=… yourself, or add --trust-code if you trust the run.")
    commit = manifest.identity.get("model", {}).get("commit")
    if commit and "revision" in config["model"] and not given & {"model.checkpoint", "model.revision"}:
        config["model"]["revision"] = commit  # a branch may have moved since
    benchmark = construct(config["dataset"], Benchmark, trusted=trusted)
    return make_plan(config, model=construct(config["model"], BaseModel, trusted=trusted), benchmark=benchmark)
