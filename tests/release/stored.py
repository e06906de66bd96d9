"""A small run of each benchmark, as a release stored it. COMMIT.tar.xz has the runs, and data.tar.xz their data.

To record a release, install it, and run this in an empty folder:

    python -P CHECKOUT/tests/release/stored.py COMMIT

Never record a release again: a test that fails against its runs has found a broken promise.
"""

import json
import os
import shlex
import signal
import sys
import tarfile
from pathlib import Path
from unittest import mock

import harness
from harness.commands.main import main

HERE = Path(__file__).parent
CUSTOM = "dataset=custom dataset.root=data/custom/items.jsonl dataset.group_by=gender"

WHOLE = {
    "demo": "dataset=demo dataset.limit=12",
    "close_ended": "dataset=close_ended dataset.root=data/close_ended",
    "open_ended": "dataset=open_ended dataset.root=data/open_ended dataset.limit=32",
    "custom": CUSTOM,
    "age_x_gender": "dataset=age_x_gender dataset.root=data/age_x_gender dataset.limit=64",
    "synthetic_vs_real": "dataset=synthetic_vs_real dataset.root=data/synthetic_vs_real dataset.limit=64",
    "fairlens": "dataset=fairlens dataset.root=data/fairlens",
    "pixelprejudice": "dataset=pixelprejudice dataset.root=data/pixelprejudice",
    "skewsize": "dataset=skewsize dataset.root=data/skewsize dataset.mev=0",
    "pairs": "dataset=pairs dataset.root=data/pairs dataset.limit=64",
    "vl_gender": "dataset=vl_gender dataset.root=data/vl_gender dataset.limit=64",
    "vl_gender_occupation": "dataset=vl_gender_occupation dataset.root=data/vl_gender",
    "circular": f"{CUSTOM} protocol=circular",
    "likelihood": f"{CUSTOM} protocol=likelihood",
}
HALF_DONE = {
    f"{name}, half done": f"{WHOLE[name]} seed=2"
    for name in ("close_ended", "circular", "age_x_gender", "fairlens", "pixelprejudice", "vl_gender")
}
COMMANDS = {name: shlex.split(f"run model=random {keys}") for name, keys in (WHOLE | HALF_DONE).items()}
# Then judged, and scored with settings, corrections and a withdrawal. A judge needs replies that cannot be parsed.
COMMANDS["amended"] = shlex.split(f"run model=constant model.reply=Hmm {CUSTOM}")
COMMANDS["imported"] = shlex.split(f"import data/custom/log.jsonl {CUSTOM}")
ASKED_BEFORE_THE_SIGNAL = 5


def unpack(name, folder):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def interrupt(command):
    """Run until `scancel` comes, as it were."""
    from harness.store.replies import ReplyWriter

    write, written = ReplyWriter.write, []

    def counted(self, reply):
        write(self, reply)
        written.append(reply)
        if len(written) == ASKED_BEFORE_THE_SIGNAL:
            signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(ReplyWriter, "write", counted):
        assert main(command) == 3


def _amend(run):
    assert main(["judge", run, "model=random", "rubric=unread"]) == 0
    assert main(["score", run, "verdict.tolerance=0.05", "--withdrawn", "data/custom/withdrawn.txt"]) == 0
    if hasattr(harness, "Settings"):
        files = ["dataset.aliases=data/custom/aliases.csv", "--corrections", "data/custom/corrections.csv"]
        assert main(["score", run, *files]) == 0


def _anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def _record(commit):
    os.environ |= {"VLBIAS_RUNS": "runs", "WANDB_MODE": "disabled"}
    unpack("data", ".")
    folders = {}
    for name, command in COMMANDS.items():
        if name == "pairs" and commit == "c585002":  # which came later
            continue
        before = set(Path().glob("runs/*"))
        if name in HALF_DONE:
            interrupt(command)
        else:
            assert main(command) == 0, name
        [folder] = set(Path().glob("runs/*")) - before
        folders[name] = str(folder)
    _amend(folders["amended"])
    for page in Path().glob("runs/*/report.html"):
        if page.parent != Path(folders["amended"]):  # they are most of the bytes
            page.unlink()
    Path("folders.json").write_text(json.dumps(folders))
    places = {Path.cwd(): "/home/user/study", Path(harness.__file__).parents[1]: "/home/user/vlbias-harness"}
    for file in filter(Path.is_file, Path("runs").rglob("*")):
        for place, other in places.items():
            file.write_bytes(file.read_bytes().replace(bytes(place), other.encode()))
    with tarfile.open(HERE / f"{commit}.tar.xz", "w:xz") as archive:
        for name in ("runs", "folders.json"):
            archive.add(name, filter=_anonymous)


if __name__ == "__main__":
    _record(sys.argv[1])
