import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.cluster.slurm import Site, running_slurm

PROJECT = Path(__file__).parents[2]
SCRIPT = PROJECT / "slurm" / "run.sh"


@dataclass
class Host:
    """A user's shell on a cluster: an empty home, a folder to work in, an image, and a stand-in for Apptainer."""

    root: Path
    env: dict

    @property
    def folder(self):
        return self.root / "work"

    def run(self, *command, cwd=None, **env):
        environment = {key: str(value) for key, value in (self.env | env).items() if value is not None}
        words = [str(word) for word in command]
        return subprocess.run(
            words, cwd=cwd or self.folder, env=environment, capture_output=True, text=True, timeout=180
        )

    def script(self, *arguments, **more):
        return self.run("bash", SCRIPT, *arguments, **more)

    def vlbias(self, *arguments, **more):
        return self.run(sys.executable, "-m", "harness", *arguments, **more)

    def install_stand_in(self, name):
        words = [sys.executable, "-S", Path(__file__).with_name("fake_apptainer.py"), name, self.root / "calls.jsonl"]
        program = self.root / "bin" / name
        program.write_text(f'#!/bin/bash\nexec {shlex.join(map(str, words))} "$@"\n')
        program.chmod(0o755)

    def calls(self):
        return [json.loads(line) for line in (self.root / "calls.jsonl").read_text().splitlines()]

    def mounts(self, call=-1):
        """Each destination's source, read as Apptainer reads --mount."""
        words = self.calls()[call]["arguments"]
        specs = csv.reader(words[place + 1] for place, word in enumerate(words) if word == "--mount")
        fields = [dict(field.split("=", 1) for field in spec) for spec in specs]
        return {Path(mount["destination"]): Path(mount["source"]) for mount in fields}

    def can_see(self, path):
        """Whether the last container, with only its binds, would find at this path what the host finds there."""
        mounts, place, rest = self.mounts(), Path("/"), list(path.parts[1:])

        def on_host(inside):
            mount = next((above for above in (inside, *inside.parents) if above in mounts), None)
            return mount and mounts[mount] / inside.relative_to(mount)

        while rest:
            place = Path(os.path.normpath(place / rest.pop(0)))
            if (source := on_host(place)) and source.is_symlink():
                place, rest = Path("/"), [*(place.parent / source.readlink()).parts[1:], *rest]
        return on_host(place) == path.resolve()


@pytest.fixture
def host(tmp_path):
    for name in ("bin", "home", "work", "tmp", "site"):
        (tmp_path / name).mkdir()
    (tmp_path / "site" / "site.sh").touch()
    (tmp_path / "site" / "image.sif").write_bytes(b"not really an image")
    env = {
        "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin",
        "HOME": tmp_path / "home",
        "TMPDIR": tmp_path / "tmp",
        "VLBIAS_SITE": tmp_path / "site" / "site.sh",
        "VLBIAS_CONTAINER": tmp_path / "site" / "image.sif",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    made = Host(tmp_path, env)
    made.install_stand_in("apptainer")
    return made


@pytest.fixture(scope="module")
def slurm_conf():
    with running_slurm(Site()) as conf:
        yield conf


@pytest.fixture
def login_node(host, slurm_conf):
    host.env["SLURM_CONF"] = slurm_conf
    return host


@pytest.fixture
def demo_copy(host):
    """The demo's questions, as a root where the close-ended benchmark finds them."""
    demo = next((PROJECT / "harness").rglob("json/base")).parents[1]
    return shutil.copytree(demo, host.root / "my data" / "close_ended").parent
