"""How many CPUs this process may use."""

import os


def job_cpus() -> int:
    """The job's share, not the node's count. Not every site binds a job to its CPUs, so SLURM's word counts too."""
    bound = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return max(1, min(bound, int(granted))) if granted.isdecimal() else bound
