import os

import pytest

from harness.cpus import job_cpus


@pytest.mark.parametrize(("bound", "granted", "cpus"), [(64, "4", 4), (2, "8", 2), (6, "", 6), (6, "4(x2)", 6)])
def test_a_job_has_the_fewer_of_what_it_is_bound_to_and_what_slurm_granted(bound, granted, cpus, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(bound)), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", granted)
    assert job_cpus() == cpus
