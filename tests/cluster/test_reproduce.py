"""A paper on a real SLURM. Only Apptainer is a stand-in."""

import re

import pytest

from tests.cluster.slurm import Site, finish, job_field, running_slurm
from tests.made_up import close_ended, lines
from tests.papers.made_up import SMALL, table

pytestmark = pytest.mark.slow


def prepare(node):
    close_ended(node.root / "my data")
    (node.folder / "small.yaml").write_text(SMALL)
    node.env["VLBIAS_SITE"].write_text(f"VLBIAS_DATA='{node.root}/my data'\n")


def models_in(node):
    return [row["model"] for row in table(node.folder / "my paper" / "table-by-category.csv")]


def test_the_runs_are_queued_once_and_the_last_job_writes_the_report(login_node):
    prepare(login_node)
    command = ["reproduce", "small.yaml", "--to", "my paper", "cluster=a40", "shard.count=2"]
    assert "SLURM refused" in login_node.vlbias(*command, "cluster.partition=none").stderr
    assert not login_node.run("squeue", "-h").stdout

    login_node.run("scontrol", "update", "PartitionName=general", "State=DOWN")  # which holds the jobs in the queue
    first, second = login_node.vlbias(*command, "--models", "random"), login_node.vlbias(*command)
    (run, _), (again, _, last) = (re.findall(r"^\d+", done.stdout, re.M) for done in (first, second))
    assert (second.returncode, again) == (3, run), second.stderr
    assert "gpu" not in str(job_field(login_node, last, "TresPerNode"))
    status = login_node.vlbias("status")
    assert status.returncode == 3 and re.search(rf"random +close_ended +queued +{run}\b", status.stdout)

    login_node.run("scancel", re.findall(r"^\d+", first.stdout, re.M)[1])
    login_node.run("scontrol", "update", "PartitionName=general", "State=UP")
    printed = finish(login_node)
    assert job_field(login_node, last, "ExitCode") == "0:0", printed
    assert models_in(login_node) == ["random", "constant"]

    (folder,) = login_node.folder.glob("runs/random-*")
    next(folder.glob("replies/shard-1-*")).unlink()
    remedy = login_node.vlbias("status").stdout.splitlines()[-1]
    assert "--array=1 " in remedy and login_node.run("bash", "-c", remedy).returncode == 0
    finish(login_node)
    assert len(lines(folder)) == 48 and login_node.vlbias("status").returncode == 0


def test_it_submits_from_the_container(login_node):
    prepare(login_node)
    done = login_node.script("reproduce", "small.yaml", "--slurm", "--models", "constant", "--to", "my paper")
    assert done.returncode == 3, done.stderr
    printed = finish(login_node)
    assert "The write-up" in printed and models_in(login_node) == ["constant"]


def test_the_last_job_takes_a_gpu_where_the_site_wants_one(host):
    prepare(host)
    with running_slurm(Site(refusals=(('not string.find(job.tres_per_node or "", "gpu")', "ask for a GPU"),))) as conf:
        host.env["SLURM_CONF"] = conf
        done = host.vlbias("reproduce", "small.yaml", "--slurm", "--models", "constant", "--to", "my paper")
        assert done.returncode == 3, done.stderr
        finish(host)
    assert models_in(host) == ["constant"]
