"""slurm/run.sh under plain bash: what exactly it asks of Apptainer."""

import hashlib
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import load_run
from tests.cluster.conftest import PROJECT
from tests.cluster.fake_apptainer import LABELS

pytestmark = pytest.mark.slow

AWKWARD = 'a b,c:d="e" $(touch ran) é'


def test_the_command_runs_in_a_clean_container_and_no_token_shows(host):
    reply = f"model.reply='{AWKWARD}'"
    secrets = {"HF_TOKEN": "hf_secret1", "WANDB_API_KEY": "secret2", "MY_SERVER_API_KEY": "secret3"}
    overrides = ["model=constant", reply, "run_dir=out", "wandb.mode=disabled"]
    done = host.script(*overrides, CUDA_VISIBLE_DEVICES="3", PYTHONPATH="/elsewhere", LD_PRELOAD="", **secrets)
    assert done.returncode == 0, done.stderr

    call, image = host.calls()[-1], host.env["VLBIAS_CONTAINER"]
    assert call["arguments"][:6] == ["exec", "--nv", "--cleanenv", "--no-eval", "--pwd", str(host.folder)]
    assert call["arguments"][-6:] == [str(image), "vlbias", *overrides]
    assert set(call["arguments"][6:-6:2]) == {"--mount"}
    for part in ("harness", "models", "conf", "reports", "slurm"):
        assert host.mounts()[Path("/opt/vlbias", part)] == PROJECT / part

    inside = {key[13:]: value for key, value in call["environment"].items() if key.startswith("APPTAINERENV_")}
    assert inside.items() >= (secrets | {"CUDA_VISIBLE_DEVICES": "3", "PYTHONNOUSERSITE": "1"}).items()
    assert not {"PYTHONPATH", "LD_PRELOAD", "PATH", "HOME"} & inside.keys()
    stored = [path.read_text() for path in (host.folder / "out").rglob("*") if path.is_file()]
    shown = repr([[each["arguments"] for each in host.calls()], done.stdout, done.stderr, stored])
    assert not [secret for secret in secrets.values() if secret in shown]

    run = load_run(host.folder / "out")
    assert {reply.reply for reply in run.replies} == {AWKWARD}
    assert not (host.folder / "ran").exists()
    digest = "sha256:" + hashlib.sha256(image.read_bytes()).hexdigest()
    assert run.manifest.environment["container"] == {"digest": digest, "labels": LABELS}


def test_what_yaml_variables_and_links_name_is_bound(host):
    disk = host.root / AWKWARD
    names = (
        "store/close_ended",
        "data",
        "hub/blobs",
        "hub/snapshot",
        "cache",
        "wandb",
        "new",
        "runs",
        "tables",
        "unused",
    )
    for name in names:
        (disk / name).mkdir(parents=True)
    (host.root / "scratch").symlink_to(disk)
    (disk / "data" / "close_ended").symlink_to(host.root / "scratch" / "store" / "close_ended")
    (disk / "hub" / "blobs" / "1f").touch()
    (disk / "hub" / "snapshot" / "model.safetensors").symlink_to("../blobs/1f")
    (disk / "tables" / "rows.csv").touch()
    (host.folder / "data").symlink_to(host.root / "scratch" / "data")
    (host.folder / "runs").symlink_to(disk / "runs")
    (host.root / "conf" / "experiment").mkdir(parents=True)
    settings = {
        "model": {"checkpoint": "${oc.env:MY_MODEL}"},
        "run_dir": str(disk / "new" / "not" / "yet"),
        "published": str(disk / "tables" / "rows.csv"),
    }
    (host.root / "conf" / "experiment" / "mine.yaml").write_text(f"# @package _global_\n{json.dumps(settings)}")

    arguments = ["--config-dir", host.root / "conf", "experiment=mine", "dataset=close_ended", "--cfg", "job"]
    folders = {"HF_HOME": host.root / "scratch" / "cache", "WANDB_DIR": disk / "wandb"}
    done = host.script(*arguments, MY_MODEL=disk / "hub" / "snapshot", **folders)
    assert done.returncode == 0, done.stderr
    assert host.root / "conf" in host.mounts(-2)  # the call that composes the config
    for path in (
        host.folder / "data" / "close_ended",
        disk / "hub" / "snapshot" / "model.safetensors",
        disk / "new" / "not" / "yet",
        disk / "tables" / "rows.csv",
        host.root / "scratch" / "cache",
        disk / "wandb",
        host.folder / "runs",
    ):
        assert host.can_see(path), path
    assert not host.can_see(disk / "unused")


def test_a_tables_shards_are_bound_wherever_they_link_to(host):
    for name in ("set/data", "blobs"):
        (host.root / name).mkdir(parents=True)
    (host.root / "blobs/1f").touch()
    shard = host.root / "set/data/test-00000-of-00001.parquet"
    shard.symlink_to(host.root / "blobs/1f")
    for root in (shard, host.root / "set"):
        assert host.script("dataset=custom", f"dataset.root={root}", "--cfg", "job").returncode == 0
        assert host.can_see(shard)


def test_a_stored_run_brings_its_own_paths_but_never_hides_the_image(host):
    (host.root / "weights").mkdir()
    made = ["model=constant", "model.reply=/usr/lib", f"+note=['{host.root / 'weights'}',/,/opt,/etc/passwd,/no/such]"]
    assert host.vlbias(*made, f"run_dir={host.root / 'run'}").returncode == 0
    done = host.script("score", host.root / "run")
    assert done.returncode == 0, done.stderr
    assert host.can_see(host.root / "run") and host.can_see(host.root / "weights")
    assert not {Path(name) for name in ("/", "/opt", "/usr", "/usr/lib", "/etc")} & host.mounts().keys()


def test_singularity_gets_its_own_prefix_and_the_exit_status_comes_back(host):
    if shutil.which("apptainer", path="/usr/bin:/bin"):
        pytest.skip("the system's own Apptainer would be preferred")
    (host.root / "bin" / "apptainer").unlink()
    host.install_stand_in("singularity")
    done = host.script("model=gemma33", HF_TOKEN="hf_1")
    assert (done.returncode, "Did you mean gemma3" in done.stderr) == (2, True)
    assert host.calls()[-1]["environment"]["SINGULARITYENV_HF_TOKEN"] == "hf_1"


def test_without_an_image_it_prints_the_command_that_builds_one(host):
    done = host.script("model=constant", VLBIAS_CONTAINER=host.root / "my image.sif")
    assert done.returncode == 2
    assert f"apptainer build {host.root}/my\\ image.sif containers/vlbias.def" in done.stderr
    assert not (host.root / "calls.jsonl").exists()


@pytest.mark.parametrize(
    ("version", "too_old"),
    [
        ("apptainer version 1.1.9-1.el8", True),
        ("singularity-ce version 3.11.4", True),
        ("apptainer version 1.2.0", False),
        ("apptainer version 1.10.1", False),
        ("singularity-ce version 4.0.0", False),
    ],
)
def test_a_version_that_cannot_build_the_image_is_named(host, version, too_old):
    done = host.script("model=constant", VLBIAS_CONTAINER="gone.sif", PRETEND_VERSION=version)
    assert ("needs Apptainer 1.2" in done.stderr) == too_old


def test_an_ordinary_user_is_told_to_build_with_singularitys_fakeroot(host):
    if shutil.which("apptainer", path="/usr/bin:/bin"):
        pytest.skip("the system's own Apptainer would be preferred")
    (host.root / "bin" / "apptainer").unlink()
    host.install_stand_in("singularity")
    done = host.script("model=constant", VLBIAS_CONTAINER="gone.sif", PRETEND_VERSION="singularity-ce version 4.1.2")
    assert "singularity build --fakeroot " in done.stderr
    assert "proot" in done.stderr


@pytest.mark.parametrize(
    "version",
    ["apptainer version 1.0.3", "singularity version 3.8.7-1.el7", "singularity-ce version 3.9.9", "2.6.1-dist"],
)
def test_a_version_without_our_flags_is_refused_before_it_is_given_them(host, version):
    done = host.script("model=constant", PRETEND_VERSION=version)
    assert (done.returncode, f"{version} is too old to run the image" in done.stderr) == (2, True)
    assert not (host.root / "calls.jsonl").exists()


@pytest.mark.parametrize("version", ["apptainer version 1.1.0", "singularity-ce version 3.10.0"])
def test_the_oldest_versions_with_our_flags_are_taken(host, version):
    assert host.script("--print-container", PRETEND_VERSION=version).returncode == 0


def test_the_variable_that_holds_a_servers_key_reaches_the_container(host):
    host.script("model=openai", "model.api_key_env=LAB_TOKEN", "--cfg", "job", LAB_TOKEN="k1", OTHER_TOKEN="k2")
    environment = host.calls()[-1]["environment"]
    assert (environment["APPTAINERENV_LAB_TOKEN"], environment.get("APPTAINERENV_OTHER_TOKEN")) == ("k1", None)


@pytest.mark.parametrize("site", ["the example", "HF_HOME={storage}/huggingface"])
def test_the_site_file_moves_the_hub_s_cache_and_keeps_the_login(host, site):
    token, storage = host.root / "home" / ".cache" / "huggingface" / "token", host.root / "storage"
    token.parent.mkdir(parents=True)
    token.write_text("hf_mine")
    storage.mkdir()
    example = re.sub(r"(?m)^storage=.*", "storage={storage}", (PROJECT / "slurm" / "site.example.sh").read_text())
    host.env["VLBIAS_SITE"].write_text((example if site == "the example" else site).format(storage=storage))
    assert host.script("--help").returncode == 0

    inside = {key[13:]: value for key, value in host.calls()[-1]["environment"].items() if "APPTAINERENV_" in key}
    program = "import huggingface_hub as hub; print(hub.get_token(), hub.constants.HF_HUB_CACHE)"
    seen = host.run(sys.executable, "-c", program, **inside).stdout.split()
    assert seen == ["hf_mine", f"{storage}/huggingface/hub"]
    assert host.can_see(token) and host.can_see(storage / "huggingface" / "hub")


def test_none_uses_the_active_environment(host):
    active = f"{Path(sys.executable).parent}:{host.env['PATH']}"
    assert "usage: vlbias" in host.script("--help", VLBIAS_CONTAINER="none", PATH=active).stdout
    assert not (host.root / "calls.jsonl").exists()
    inactive = host.script("--help", VLBIAS_CONTAINER="none")
    assert (inactive.returncode, "Activate" in inactive.stderr) == (2, True)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_site_file_sets_what_the_caller_did_not(host, line_end):
    lines = ["\ufeff# ours", "VLBIAS_DATA=/site/data", "VLBIAS_RUNS=/site/runs", "echo loaded", "HF_HOME=/hf", "false"]
    host.env["VLBIAS_SITE"].write_bytes(line_end.join(lines).encode())
    done = host.script("--print-environment", VLBIAS_RUNS="/my runs")
    assert {"VLBIAS_DATA=/site/data", "VLBIAS_RUNS=/my runs", "HF_HOME=/hf"} <= set(done.stdout.split("\0"))
    assert done.stderr == "loaded\n"


def test_a_site_file_that_bash_cannot_read_is_refused(host):
    host.env["VLBIAS_SITE"].write_text('VLBIAS_DATA="/data\n')
    done = host.script("--print-environment")
    assert (done.returncode, "site.sh" in done.stderr) == (2, True)


def test_the_example_site_file_keeps_only_jobs_offline(host):
    example = {"VLBIAS_SITE": PROJECT / "slurm" / "site.example.sh", "HF_HUB_OFFLINE": None}
    login = host.script("--print-environment", **example).stdout
    assert "PATH=" in login and "HF_HUB_OFFLINE" not in login
    assert "HF_HUB_OFFLINE=1" in host.script("--print-environment", SLURM_JOB_ID="7", **example).stdout


def test_a_rebuilt_image_gets_a_new_digest(host):
    for content in (b"first", b"other"):
        host.env["VLBIAS_CONTAINER"].write_bytes(content)
        host.script("--help")
        digest = host.calls()[-1]["environment"]["APPTAINERENV_VLBIAS_CONTAINER_DIGEST"]
        assert digest == "sha256:" + hashlib.sha256(content).hexdigest()
