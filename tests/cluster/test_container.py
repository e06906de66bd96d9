"""The image's definition and the lock file, with a real Apptainer where there is one."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest
from packaging.utils import canonicalize_name

from containers.lock import declared
from tests.cluster.conftest import PROJECT
from tests.tools import require


@pytest.fixture(scope="module")
def small_image(tmp_path_factory):
    """The project's definition on an empty base, less the sections that run inside it and need the internet."""
    folder = tmp_path_factory.mktemp("image")
    sections = re.split(r"(?m)^(?=%)", (PROJECT / "containers" / "vlbias.def").read_text())
    (folder / "small.def").write_text("".join(part for part in sections if not part.startswith(("%post", "%test"))))
    arguments = ["--build-arg", "BOOTSTRAP=scratch", "--build-arg", "TORCH_BUILD=cu130", "--build-arg", "ENGINE=vllm"]
    built = apptainer("build", *arguments, folder / "small.sif", folder / "small.def", home=folder)
    if built.returncode and os.geteuid():
        pytest.skip(f"this user cannot build images: {built.stderr[-200:]}")
    assert built.returncode == 0, built.stderr
    return folder / "small.sif"


def apptainer(*arguments, home):
    env = os.environ | {"APPTAINER_CONFIGDIR": str(home), "APPTAINER_CACHEDIR": str(home)}
    return subprocess.run([require("apptainer"), *arguments], cwd=PROJECT, env=env, capture_output=True, text=True)


@pytest.mark.slow
def test_a_real_image_s_digest_and_labels_reach_the_manifest(host, small_image):
    stand_in = host.root / "bin" / "apptainer"
    real_inspect = f'\n[[ $1 == inspect ]] && exec {require("apptainer")} "$@"\n'
    stand_in.write_text(stand_in.read_text().replace("\n", real_inspect, 1))
    done = host.script("model=constant", "run_dir=out", VLBIAS_CONTAINER=small_image)
    assert done.returncode == 0, done.stderr

    container = json.loads((host.folder / "out" / "manifest.json").read_text())["environment"]["container"]
    inspected = json.loads(apptainer("inspect", "--json", small_image, home=host.root).stdout)
    assert container["labels"] == inspected["data"]["attributes"]["labels"]
    assert container["labels"]["vlbias.torch-build"] == "cu130"
    assert container["labels"]["vlbias.engine"] == "vllm"
    assert container["digest"] == "sha256:" + hashlib.sha256(small_image.read_bytes()).hexdigest()


def test_the_image_keeps_torch_from_looking_for_a_compiler(small_image, tmp_path):
    assert "export TORCH_DISABLE_NATIVE_JIT=1" in apptainer("inspect", "-e", small_image, home=tmp_path).stdout


def test_a_file_that_is_no_image_is_refused(host):
    (host.root / "bin" / "apptainer").unlink()
    (host.root / "bin" / "apptainer").symlink_to(require("apptainer"))
    done = host.script("model=constant")
    assert (done.returncode, "Build it again" in done.stderr) == (2, True)


def test_a_run_inside_the_real_image(host, small_image):
    probe = apptainer("exec", small_image, "/no/such/program", home=host.root)
    if "capability set" in probe.stderr or "user namespace" in probe.stderr:
        pytest.skip("this machine does not let Apptainer run containers: it lacks a capability or user namespaces")
    image = PROJECT / "containers" / "vlbias.sif"
    if not image.exists():
        pytest.skip("there is no containers/vlbias.sif: docs/cluster.md says how to build it")
    (host.root / "bin" / "apptainer").unlink()
    (host.root / "bin" / "apptainer").symlink_to(shutil.which("apptainer"))
    folder = host.root / "a, b: c" / "run"
    folder.parent.mkdir()
    done = host.script("model=constant", f"run_dir='{folder}'", VLBIAS_CONTAINER=image)
    assert done.returncode == 0, done.stderr
    assert json.loads((folder / "scores.json").read_text())["complete"]


def test_the_lock_pins_every_dependency_within_its_range():
    lines = [line for line in (PROJECT / "requirements.lock").read_text().splitlines() if not line.startswith("#")]
    locked = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    assert "+" not in locked["torch"]
    for need in declared():
        version = locked.get(canonicalize_name(need.name))
        assert version and version in need.specifier, f"run `make lock`: {need}"
