"""What a job asks of SLURM: a `cluster=` profile as sbatch flags, and the shards and time that fit a run."""

import math
import re
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError

GPU_KEYS = ("gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")  # what some sites want in place of gres
MEMORY_KEYS = ("mem", "mem_per_cpu", "mem_per_gpu")
DEFAULT_MEMORY = "48G"
LONGEST_JOB = "4:00:00"  # run.sh's default, and the end of DAIC's default QOS
MARGIN = 1.25  # for a sample's error, and a slower node
SPARE_MINUTES = 10  # the job stops five minutes before its limit, and the last one writes the report


def sbatch_flags(profile: Mapping[str, Any], gpus: object = None) -> list[str]:
    """They replace the header of slurm/run.sh, and do not add to it. The job asks for at least `gpus` GPUs."""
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
    def raised(match: re.Match[str]) -> str:
        return f"{match['kind']}{max(gpus, int(match['count']))}"

    if counts := {key: asked[key] for key in GPU_KEYS if key in asked}:
        pattern = r"^(?P<kind>(.*:)?)(?P<count>\d+)$"
    else:
        counts, pattern = {"gres": asked.get("gres", "gpu:1")}, r"(?P<kind>\bgpu:([^:,]+:)?)(?P<count>\d+)(?=,|$)"
    if uncounted := [key for key, value in counts.items() if not re.search(pattern, value)]:
        raise InputError(
            f"model.gpus is {gpus}, but cluster.{uncounted[0]} gives no number of GPUs. End it in :{gpus}."
        )
    return {key: re.sub(pattern, raised, value) for key, value in counts.items()}


def fitting_job(work: float, startup: float, longest: object = None) -> tuple[int, str]:
    """The fewest shards, and their time limit, for these seconds of asking and of start-up in each."""
    limit = _minutes(str(longest or LONGEST_JOB))
    fixed, shared = startup * MARGIN / 60 + SPARE_MINUTES, work * MARGIN / 60
    if limit <= fixed:
        raise InputError(f"a job needs {fixed:.0f} minutes to start and end. Set cluster.time to more than that.")
    count = max(math.ceil(shared / (limit - fixed)), 1)
    minutes = min(5 * math.ceil((fixed + shared / count) / 5), limit)
    return count, f"{minutes // 60}:{minutes % 60:02}:00"


def profile_of_job(description: str) -> Mapping[str, Any]:
    """The profile that asks for what a job has, from what `scontrol show job` says of it."""
    fields = dict(reversed(re.findall(r"(?:^|\s)([\w/]+)=(\S+)", description)))  # the command's arguments come last
    keys = {
        "Partition": "partition",
        "Account": "account",
        "QOS": "qos",
        "Features": "constraint",
        "CPUs/Task": "cpus_per_task",
        "MinMemoryNode": "mem",
        "MinMemoryCPU": "mem_per_cpu",
    }
    profile = {key: fields[name] for name, key in keys.items() if fields.get(name, "(null)") != "(null)"}
    if per_gpu := re.search(r"\d+$", fields.get("MemPerTres", "")):
        profile = {key: value for key, value in profile.items() if "mem" not in key} | {"mem_per_gpu": per_gpu[0]}
    profile["gres"] = "none"
    for name, key in {"TresPerNode": "gres", "TresPerTask": "gpus_per_task", "TresPerJob": "gpus"}.items():
        # gres:gpu:a40:1 in SLURM 22, and gres/gpu:a40=1 in later ones
        if gpus := re.search(r"\bgpu(?::(?P<type>[^:=,]+?))??(?:[:=](?P<count>\d+))?(?:,|$)", fields.get(name, "")):
            profile[key] = ":".join(
                filter(None, ["gpu" if key == "gres" else None, gpus["type"], gpus["count"] or "1"])
            )
    return profile


def _minutes(limit: str) -> int:
    """Of a time in any of sbatch's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    if not re.fullmatch(r"(\d+-)?\d+(:\d+){0,2}", limit):
        raise InputError(f"cluster.time is {limit!r}. Write it like '12:00:00', with the quotes.")
    days, _, clock = limit.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    hours, minutes, *_ = [*parts, 0] if days or len(parts) == 3 else [0, *parts]
    return (int(days or 0) * 24 + hours) * 60 + minutes
