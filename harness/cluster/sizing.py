"""The job that fits a run whose speed is known."""

import math
import re
from collections.abc import Mapping
from typing import Any

from harness.errors import InputError

LONGEST_JOB = "4:00:00"  # run.sh's default, and the end of DAIC's default QOS
MARGIN = 1.25  # for a sample's error, and a slower node
SPARE_MINUTES = 10  # the job stops five minutes before its limit, and the last one writes the report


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
    found = dict(reversed(re.findall(r"(?:^|\s)([\w/]+)=(\S+)", description)))  # the command's arguments come last
    keys = {
        "Partition": "partition",
        "Account": "account",
        "QOS": "qos",
        "Features": "constraint",
        "CPUs/Task": "cpus_per_task",
        "MinMemoryNode": "mem",
        "MinMemoryCPU": "mem_per_cpu",
    }
    profile = {key: found[name] for name, key in keys.items() if found.get(name, "(null)") != "(null)"}
    if per_gpu := re.search(r"\d+$", found.get("MemPerTres", "")):
        profile = {key: value for key, value in profile.items() if "mem" not in key} | {"mem_per_gpu": per_gpu[0]}
    profile["gres"] = "none"
    for name, key in {"TresPerNode": "gres", "TresPerTask": "gpus_per_task", "TresPerJob": "gpus"}.items():
        # gres:gpu:a40:1 in SLURM 22, and gres/gpu:a40=1 in later ones
        if gpus := re.search(r"\bgpu(?::(?P<type>[^:=,]+?))??(?:[:=](?P<count>\d+))?(?:,|$)", found.get(name, "")):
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
