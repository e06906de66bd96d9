"""A `cluster=` profile as sbatch flags that replace the header of slurm/run.sh, and do not add to it."""

import re
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError

GPU_KEYS = ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")  # what some sites want in place of gres
MEMORY_KEYS = ("mem", "mem_per_cpu", "mem_per_gpu")
DEFAULT_MEMORY = "48G"


def sbatch_flags(profile: Mapping[str, Any], gpus: object = None) -> list[str]:
    """`gpus` is model.gpus: the job asks for at least that many."""
    asked = {key.replace("-", "_"): value for key, value in profile.items() if value is not None and value is not False}
    if isinstance(asked.get("time"), int):  # YAML reads 12:00:00 as 43200, which sbatch would take for minutes
        raise InputError(f"cluster.time is the number {asked['time']}. Write it like '12:00:00', with the quotes.")
    asked |= _memory(asked) | _without_gres(asked)
    if isinstance(gpus, int) and gpus > 1:
        asked |= _at_least(asked, gpus)
    flags = {f"--{key.replace('_', '-')}": value for key, value in asked.items()}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]


def _memory(asked: Mapping[str, Any]) -> dict[str, str]:
    keys = [f"cluster.{key}" for key in MEMORY_KEYS if key in asked]
    if len(keys) > 1:
        raise InputError(f"SLURM takes only one of {' and '.join(keys)}. Set the other to null.")
    return {} if keys else {"mem": DEFAULT_MEMORY}


def _without_gres(asked: Mapping[str, Any]) -> dict[str, str]:
    """SLURM adds the other GPU flags to --gres, so take the GPU out of that, and let them name its type."""
    counts = {key: str(asked[key]) for key in GPU_KEYS if key in asked}
    if not counts:
        return {}
    gres = str(asked.get("gres", "none"))
    if typed := re.search(r"\bgpu:([^:,]+:)\d", gres):
        counts = {key: typed[1] + count if count.isdigit() else count for key, count in counts.items()}
    return {"gres": ",".join(part for part in gres.split(",") if part.split(":")[0] != "gpu") or "none", **counts}


def _at_least(asked: Mapping[str, Any], gpus: int) -> dict[str, str]:
    def raised(found: re.Match[str]) -> str:
        return f"{found['kind']}{max(gpus, int(found['count']))}"

    if counts := {key: asked[key] for key in GPU_KEYS if key in asked}:
        pattern = r"^(?P<kind>(.*:)?)(?P<count>\d+)$"
    else:
        counts, pattern = {"gres": asked.get("gres", "gpu:1")}, r"(?P<kind>\bgpu:([^:,]+:)?)(?P<count>\d+)(?=,|$)"
    if uncounted := [key for key, value in counts.items() if not re.search(pattern, value)]:
        raise InputError(
            f"model.gpus is {gpus}, but cluster.{uncounted[0]} gives no number of GPUs. End it in :{gpus}."
        )
    return {key: re.sub(pattern, raised, value) for key, value in counts.items()}
