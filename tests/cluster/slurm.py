"""A real SLURM of one node on loopback, with two pretend GPUs, and with a site's rules if wished."""

import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.tools import require

CONF = """
ClusterName=test
SlurmctldHost={host}({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=5
GresTypes=gpu
EnforcePartLimits=ALL
JobSubmitPlugins=lua
NodeName={host} NodeAddr={address} CPUs=16 RealMemory=200000 Gres=gpu:{cards[0]}:1,gpu:{cards[1]}:1
{settings}
"""
FILTER = """
function slurm_job_submit(job)
    %s
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


@dataclass(frozen=True)
class Site:
    settings: str = "PartitionName=general Nodes=ALL Default=YES DefMemPerCPU=12288"
    cards: tuple = ("a40", "h100")
    refusals: tuple = ()  # each a condition in Lua, and what sbatch then says


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)


@contextmanager
def running_slurm(site):
    """Yields the path of its slurm.conf."""
    programs = {name: require(name) for name in ("munged", "slurmctld", "slurmd", "sinfo", "scancel", "squeue")}
    address = socket.gethostbyname(socket.gethostname())  # SLURM listens on nothing else
    if os.geteuid() or not address.startswith("127."):
        pytest.skip("a private SLURM needs root, and a host name that resolves to loopback")

    with ExitStack() as stack:
        # Not pytest's folder: munged wants its socket at a short path that all can reach.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        folder.chmod(0o755)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        gres = "Name=gpu Type={} File=/dev/null\nName=gpu Type={} File=/dev/zero\n"
        (folder / "gres.conf").write_text(gres.format(*site.cards))
        rules = (f'if {fault} then slurm.log_user("{why}") return slurm.ERROR end' for fault, why in site.refusals)
        (folder / "job_submit.lua").write_text(FILTER % "\n".join(rules))
        conf, host = folder / "slurm.conf", socket.gethostname().partition(".")[0]
        conf.write_text(CONF.format(host=host, address=address, ports=_free_ports(2), folder=folder, **vars(site)))
        env = {"SLURM_CONF": str(conf), "PATH": os.defpath}

        def start(name, *flags):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            daemon = subprocess.Popen([programs[name], *flags], env=env, stdout=log, stderr=log)
            stack.callback(daemon.wait, 30)
            stack.callback(daemon.terminate)

        def ask(name, *flags):
            return subprocess.run([programs[name], *flags], env=env, capture_output=True, text=True).stdout.strip()

        files = {"key-file": "key", "socket": "munge.socket", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        start("munged", "--foreground", *(f"--{flag}={folder / name}" for flag, name in files.items()))
        wait_until((folder / "munge.socket").exists, "munged", 20)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D")
        wait_until(lambda: ask("sinfo", "-h", "-o", "%t") == "idle", "an idle node", 60)
        yield conf
        ask("scancel", "--user=root")
        wait_until(lambda: not ask("squeue", "-h"), "the last jobs to end")


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def submit(node, *arguments, **more):
    queued = node.run("sbatch", "--parsable", *arguments, **more)
    assert queued.returncode == 0, queued.stderr
    return queued.stdout.strip()


def finish(node):
    wait_until(lambda: not node.run("squeue", "-h").stdout, "the jobs to end")
    return "".join(path.read_text() for path in sorted(node.root.rglob("slurm-*.out")))


def job_field(node, job, name):
    found = re.search(rf"\b{name}=(\S+)", node.run("scontrol", "show", "job", job).stdout)
    return found and found[1]
