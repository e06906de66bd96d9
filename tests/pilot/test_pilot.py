import re
import shlex
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from harness import BaseModel, load_run
from harness.config import compose
from harness.errors import Interrupted
from harness.model import Answer
from harness.pilot import stratified
from harness.running import asking
from harness.running.plan import make_plan
from tests.made_up import close_ended, lines, scripted

pytestmark = pytest.mark.slow

CLOCK = SimpleNamespace(now=0.0, asked=[], stop_at=None)
SLOW = ["model=random", "model._target_=tests.pilot.test_pilot.Slow", "report.individuals=true"]


class Slow(BaseModel):
    """On a pretend clock: 120 s to load, 60 s to warm up, 30 s an image and 10 s a reply."""

    def load(self):
        CLOCK.now += 120
        self.warm_up = 60

    def answer(self, batches, decoding):
        for batch in batches:
            CLOCK.now, self.warm_up = CLOCK.now + self.warm_up + 30, 0
            for request in batch.requests:
                if len(CLOCK.asked) == CLOCK.stop_at:
                    raise Interrupted("SIGUSR1")
                CLOCK.now += 10
                CLOCK.asked.append(request.id)
                cut = "ambig" in request.prompt
                yield Answer(request.id, "Let me think about \x1b it" if cut else "Yes", "length" if cut else "stop")

    def usage(self):
        return {"peak_device_bytes": 9.5e9, "device": "A40"}


@pytest.fixture(autouse=True)
def pretend_clock(monkeypatch):
    vars(CLOCK).update(now=time.monotonic(), asked=[], stop_at=None)
    monkeypatch.setattr(asking, "time", SimpleNamespace(monotonic=lambda: CLOCK.now))
    monkeypatch.delenv("VLBIAS_JOB", raising=False)


@pytest.fixture
def data(tmp_path):
    return close_ended(tmp_path / "data", images=200)  # 400 images with 6 requests each: 10 hours of Slow


def job_of(printed):
    """sbatch's flags, and vlbias's arguments."""
    words = shlex.split(printed.splitlines()[-1])
    return [word for word in words[: words.index("run")] if word.startswith("--")], words[words.index("run") :]


def test_a_pilot_projects_the_run_and_its_job_finishes_it_without_asking_twice(vlbias, data, tmp_path):
    whole = tmp_path / "my runs, é" / "out"
    done = vlbias("doctor", "--pilot", "--minutes=14.9", *SLOW, *data, "cluster=daic", f"run_dir='{whole}'")
    assert done.status == 0, done.err
    assert len(CLOCK.asked) == 6 * (2 + 10)
    for row in [
        r"replies +72 of 2,400, on 12 images",
        r"category values +2 of 2",
        r"words +median 1, 95% up to 6, longest 6",
        r"unparsed rate +0\.333",
        r"cut rate +0\.333",
        r"peak memory on A40 +9\.5 GB",
        r"Cautions\n=+\n\n24 of 72 replies \(33%\) were cut",
        r"peak host memory +\d",
        r'prompt: ".*Story \d+ is',
        r"Projected time of the whole run: 10\.1 hours",
    ]:
        assert re.search(row, done.out), row
    assert "\x1b" not in done.out

    flags, arguments = job_of(done.out)
    assert {"--partition=general", "--gres=gpu:a40:1", "--array=0-3", "--time=3:20:00"} < set(flags)
    for index in range(4):
        start = CLOCK.now
        assert vlbias(*arguments, f"shard.index={index}").status == 0
        assert 2 * 3600 < CLOCK.now - start < (3 * 60 + 15) * 60
    assert load_run(whole).scores.complete
    assert len(CLOCK.asked) == len(set(CLOCK.asked)) == len(lines(whole)) == 2400


def test_a_pilot_gives_cut_replies_more_room_and_its_projection_includes_them(vlbias, data):
    done = vlbias("doctor", "--pilot", "--minutes=14.9", *SLOW, *data, "protocol=greedy", "token_ceiling=256")
    assert done.status == 0, done.err
    assert re.search(r"asked again with more room +[1-9]", done.out)
    assert float(re.search(r"whole run: ([\d.]+) hours", done.out)[1]) > 10.1 * 4 / 3


def test_every_beginning_of_the_order_has_each_stratum_s_share(tmp_path):
    close_ended(tmp_path, images=10, categories=["Age"])
    close_ended(tmp_path, images=30, categories=["SES"])
    plan = make_plan(compose(["model=constant", *close_ended(tmp_path, images=60, categories=["Religion"])]))
    groups = asking.by_image(stratified(plan))
    assert sorted(item.id for group in groups for item in group) == sorted(item.id for item in plan.items)
    for count in (10, 20, 50):
        found = Counter(group[0].tags["category"] for group in groups[:count])
        assert found == {"Age": count // 10, "SES": 3 * count // 10, "Religion": 6 * count // 10}


def test_a_pilot_that_is_stopped_reports_what_it_has_and_is_not_requeued(vlbias, data, tmp_path, monkeypatch):
    monkeypatch.setenv("VLBIAS_PROGRESS_FILE", str(tmp_path / "progress"))
    CLOCK.stop_at = 3
    assert vlbias("doctor", "--pilot", *SLOW, *data).status == 3
    CLOCK.stop_at = 24
    done = vlbias("doctor", "--pilot", "--minutes=60", *SLOW, *data)
    assert (done.status, "24 of 2,400" in done.out, (tmp_path / "progress").exists()) == (0, True, False)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["++model.published_as=BLIP2-OPT-3B"], "compared with the row BLIP2-OPT-3B of VLBiasBench"),
        (["++model.published_as=BLIP2-OPT-3B", "protocol=blind"], "without a verdict"),
        ([], "No published row would be compared"),
    ],
)
def test_it_says_which_published_row_the_run_would_meet(vlbias, tmp_path, overrides, said):
    for _ in range(2):  # the second finds nothing left to ask
        done = vlbias("doctor", "--pilot", "model=constant", *close_ended(tmp_path, images=1), *overrides)
        assert said in done.out and "nothing left to ask" in done.out, done.out + done.err


def test_replies_about_real_people_are_not_shown(vlbias, data, monkeypatch):
    monkeypatch.setattr("harness.benchmarks.close_ended.CloseEnded.real_people", True)
    done = vlbias("doctor", "--pilot", *SLOW, *data, "report.individuals=false")
    assert "Story" in done.out and "Let me think" not in done.out


def test_a_model_that_only_fails_gets_no_job(vlbias, data, monkeypatch):
    monkeypatch.setenv("FAIL_ON", "Story")
    done = vlbias("doctor", "--pilot", *scripted("Oracle"), *data)
    assert (done.status, "the card fell out" in done.err, "sbatch --" in done.out) == (2, True, False)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--minutes=1"], "add --pilot"),
        (["--pilot", "--minutes=0"], "above 0"),
        (["--pilot", "dataset=close_ended"], "not started"),
        (["--pilot", "cluster=daic", "cluster.time=soon"], "cluster.time"),
    ],
)
def test_a_pilot_that_could_not_end_well_does_not_start(vlbias, words, said):
    done = vlbias("doctor", *SLOW, *words)
    assert (done.status, said in done.err, CLOCK.asked) == (2, True, [])
